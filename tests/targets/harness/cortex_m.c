// Start-up code and the harness for QEMU's MPS2 boards, run with semihosting and `-icount shift=7`.
#include <stdint.h>

#include "harness.h"

#define REGISTER(address) (*(volatile uint32_t*)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define FAULT_STATUS REGISTER(0xE000ED28)
#define MPU_CONTROL REGISTER(0xE000ED94)
#define MPU_BASE REGISTER(0xE000ED9C)
#define MPU_ATTRIBUTES REGISTER(0xE000EDA0)
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define TIMER_WRAPPED REGISTER(0x4000000C)

// An instruction lasts over three ticks, so rounding gives the exact count.
enum { NANOSECONDS_PER_TICK = 40, NANOSECONDS_PER_INSTRUCTION = 128 };
enum { SEMIHOSTING_WRITE = 4, SEMIHOSTING_EXIT = 0x18, EXIT_FAILED = 0x20023, EXIT_FINISHED = 0x20026 };
enum { PAINT = 0x5AC3A53C };

extern uint32_t data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_bottom[], stack_top[];
int main(void);

static void ask_host(uintptr_t request, uintptr_t argument) {
  register uintptr_t r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

static _Noreturn void stop(uintptr_t reason) {
  for (;;) ask_host(SEMIHOSTING_EXIT, reason);
}

void print(const char* text) { ask_host(SEMIHOSTING_WRITE, (uintptr_t)text); }

void fail(const char* why) {
  print(why);
  stop(EXIT_FAILED);
}

typedef struct {
  uint32_t instructions, stack_bytes;
} Cost;

__attribute__((noipa)) static Cost cost_with_overhead(void (*call)(void)) {
  volatile uint32_t* top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (volatile uint32_t* word = stack_bottom; word < top; ++word) *word = PAINT;

  TIMER_VALUE = UINT32_MAX;
  const uint32_t start = TIMER_VALUE;
  call();
  const uint64_t ticks = start - TIMER_VALUE;

  volatile uint32_t* deepest = stack_bottom;
  while (deepest < top && *deepest == PAINT) ++deepest;
  if (deepest == stack_bottom) fail("the stack overflowed\n");
  if (TIMER_WRAPPED) fail("the call is too long for the timer\n");
  return (Cost){(ticks * NANOSECONDS_PER_TICK + NANOSECONDS_PER_INSTRUCTION / 2) / NANOSECONDS_PER_INSTRUCTION,
                (top - deepest) * sizeof *top};
}

static void nothing(void) {}

void measure(const char* label, void (*call)(void)) {
  Cost cost = cost_with_overhead(call);
  cost.instructions -= cost_with_overhead(nothing).instructions;
  report(label, &cost, sizeof cost);
}

// Takes 100,006 instructions before its return, and 400 bytes of stack.
__attribute__((naked)) static void known_loop(void) {
  __asm__(
      "sub sp, #400\n movw r0, #50000\n str r0, [sp]\n nop\n nop\n"
      "1: subs r0, #1\n bne 1b\n"
      "add sp, #400\n bx lr");
}

__attribute__((used)) static void report_fault(const uint32_t* saved_registers) {
  const uint32_t where = __builtin_bswap32(saved_registers[6]), status = __builtin_bswap32(FAULT_STATUS);
  report("address", &where, sizeof where);
  report("status", &status, sizeof status);
  fail("the processor faulted\n");
}

__attribute__((naked)) static void on_fault(void) { __asm__("mov r0, sp\n b report_fault"); }

// QEMU's flash is RAM, so a write to it would otherwise go unnoticed.
static void protect_flash(void) {
  enum { FIRST_REGION = 1 << 4, READ_ONLY = 6 << 24, NORMAL_MEMORY = 1 << 17, FOUR_MEGABYTES = 21 << 1 };
  enum { ENABLED = 1, DEFAULT_MAP_ELSEWHERE = 4 };
  MPU_BASE = FIRST_REGION;
  MPU_ATTRIBUTES = READ_ONLY | NORMAL_MEMORY | FOUR_MEGABYTES | ENABLED;
  MPU_CONTROL = DEFAULT_MAP_ELSEWHERE | ENABLED;
}

void on_reset(void) {
  enum { FPU_ALLOWED = 15 << 20, TIMER_RUNS = 1, TIMER_NOTES_WRAPS = 8 };
  COPROCESSOR_ACCESS |= FPU_ALLOWED;
  protect_flash();
  __asm__ volatile("dsb\n isb");
  const uint32_t* first_value = data_in_flash;
  for (volatile uint32_t* word = data_start; word < data_end; ++word) *word = *first_value++;
  for (volatile uint32_t* word = bss_start; word < bss_end; ++word) *word = 0;
  TIMER_RELOAD = UINT32_MAX;
  TIMER_CONTROL = TIMER_RUNS | TIMER_NOTES_WRAPS;
  measure("known_loop", known_loop);
  stop(main() == 0 ? EXIT_FINISHED : EXIT_FAILED);
}

// The other faults are left disabled, so they become hard faults.
__attribute__((used, section(".vectors"))) static const struct {
  uint32_t* stack;
  void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, on_reset, on_fault, on_fault};
