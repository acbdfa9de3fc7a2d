// with_provider PLUGIN MODEL runs the model on ONNX Runtime with Clew's provider alone, and links nothing of Clew.
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char* const name = "ClewExecutionProvider";
static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (!status) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static OrtSession* open_session(OrtEnv* env, const char* model) {
  const OrtEpDevice* const* devices;
  size_t count;
  check(ort->GetEpDevices(env, &devices, &count));
  OrtSessionOptions* options;
  check(ort->CreateSessionOptions(&options));
  check(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), name) == 0)
      check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, NULL, NULL, 0));
  }
  OrtSession* session;
  check(ort->CreateSession(env, model, options, &session));
  ort->ReleaseSessionOptions(options);
  return session;
}

static void call(OrtSession* session) {
  float x[] = {1, 2}, y[2];
  const int64_t shape[] = {2};
  const ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  OrtMemoryInfo* memory;
  OrtValue *input, *output;
  check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  check(ort->CreateTensorWithDataAsOrtValue(memory, x, sizeof x, shape, 1, type, &input));
  check(ort->CreateTensorWithDataAsOrtValue(memory, y, sizeof y, shape, 1, type, &output));
  const char *input_name = "x", *output_name = "y";
  check(ort->Run(session, NULL, &input_name, (const OrtValue* const*)&input, 1, &output_name, 1, &output));
  printf("%g %g\n", y[0], y[1]);
  ort->ReleaseValue(input), ort->ReleaseValue(output), ort->ReleaseMemoryInfo(memory);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ort = OrtGetApiBase()->GetApi(23);
  OrtEnv* env;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "host", &env));
  for (int round = 0; round < 2; ++round) {
    check(ort->RegisterExecutionProviderLibrary(env, name, argv[1]));
    OrtSession* session = open_session(env, argv[2]);
    call(session);
    ort->ReleaseSession(session);
    check(ort->UnregisterExecutionProviderLibrary(env, name));
  }
  ort->ReleaseEnv(env);
}
