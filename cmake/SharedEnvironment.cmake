set(CLEW_ENVIRONMENT "" CACHE PATH "The .env of another checkout of Clew, to use and not make a new one")
if(CLEW_ENVIRONMENT)
  file(CREATE_LINK ${CLEW_ENVIRONMENT} ${CMAKE_CURRENT_LIST_DIR}/../.env SYMBOLIC)
endif()
