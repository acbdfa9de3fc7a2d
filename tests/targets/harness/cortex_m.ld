/* QEMU's mps2-an386 and mps2-an500. There is no heap, so a program that calls malloc does not link. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(on_reset)

SECTIONS {
  /* Apart from the rest, so that the model's share of the flash can be told. */
  .harness : {
    KEEP(*(.vectors))
    *cortex_m.o(.text* .rodata*)
    *report.o(.text* .rodata*)
    *(.samples)
  } > FLASH
  .text : { *(.text*) } > FLASH
  .rodata : { *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  .bss : ALIGN(4) { bss_start = .; *(.bss* COMMON) . = ALIGN(4); bss_end = .; } > RAM
  data_in_flash = LOADADDR(.data);
  stack_bottom = bss_end;
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
