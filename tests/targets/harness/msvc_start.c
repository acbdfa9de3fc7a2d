// What MSVC's C runtime has in its static part, apart from the stack probe.
int main(void);
_Noreturn void exit(int status);

int _fltused;

void mainCRTStartup(void) { exit(main()); }
