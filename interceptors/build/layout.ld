/* The kernel maps code in large pieces around each page that runs. So what only a report, a plugin
   or an option needs lies apart, which keeps it out of a clean program's memory. */
SECTIONS {
  .text.seldom : {
    *(.text.*addr2line* .text.*gimli* .text.*ruzstd* .text.*miniz* .text.*backtrace*)
    *(.text.*demangle* .text.*annotate_snippets* .text.*iced_x86*)
    *(.text.*rtsan_core*report* .text.*rtsan_core*resolve* .text.*rtsan_core*blame* .text.*rtsan*audio*)
    *(.text.*rtsan_core*dwarf* .text.*rtsan_core*5split* .text.*rtsan_core*Loaded* .text.*declaration*)
    *(.text.*rtsan_core*pattern* .text.*rtsan*5hooks* .text.*rtsan*8realtime* .text.*rtsan*6timing*)
    *(.text.*rtsan*5patch*apply_some* .text.*rtsan*5patch4plan* .text.*rtsan*5patch5house* .text.*slice*sort* .text.*hashbrown* .text.*4cell4once*)
    *(.text.*Reporter* .text.*8reporter5print* .text.*statistics* .text.*debug_file* .text.*strsim*)
    *(.text.*fmt*Debug* .text.*fmt*float* .text.*flt2dec* .text.*dec2flt*)
  }
} INSERT AFTER .text;

/* The entry hooks are so short that each cache line counts. */
SECTIONS {
  .text.hooks : SUBALIGN(64) {
    *(.text.__rtsan_realtime_* .text.__rtsan_enable .text.__rtsan_disable .text.*rtsan3api*4body*)
  }
} INSERT BEFORE .text;
