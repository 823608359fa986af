SECTIONS {
    . = 0x1000000;
    .text : { *(.entry) *(.text*) }
    .rodata : { *(.rodata*) }
    .data : { *(.data*) *(.got*) *(.bss*) }
    .tdata ALIGN(8) : { thread_start = .; *(.tdata*) thread_data_end = .; }
    .tbss : { *(.tbss*) . = ALIGN(8); thread_end = .; }
    /DISCARD/ : { *(.eh_frame) *(.note*) *(.comment) }
}
