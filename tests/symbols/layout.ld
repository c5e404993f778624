/* Puts code at addresses that have nothing to do with its offsets in the file. */
SECTIONS {
  . = 0x730000;
  .text : { *(.text .text.*) }
} INSERT AFTER .bss;
