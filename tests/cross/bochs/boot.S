/* A boot sector that turns on 64-bit mode and AVX-512, loads the hard disk, and jumps to it. */
        .set PAGES, 0x1000
        .set PROGRAM, 0x1000000 /* As in program.ld. The stack grows down from here. */
        .set SECTORS, 8064      /* As in bochsrc. */

        .code16
        .globl _start
_start: cli
        xor %ax, %ax
        mov %ax, %ds
        mov %ax, %es
        mov $2, %al /* Address line 20. */
        out %al, $0x92

        /* Map the first gigabyte onto itself, in pages of 2 MB. */
        mov $PAGES, %di
        mov $0x3000, %cx
        xor %al, %al
        rep stosb
        movl $PAGES + 0x1003, PAGES
        movl $PAGES + 0x2003, PAGES + 0x1000
        mov $PAGES + 0x2000, %di
        mov $0x83, %eax
page:   mov %eax, (%di)
        add $0x200000, %eax
        add $8, %di
        cmp $PAGES + 0x3000, %di
        jne page

        mov $0x40620, %eax /* XSAVE, SSE and wide addresses. */
        mov %eax, %cr4
        mov $PAGES, %eax
        mov %eax, %cr3
        mov $0xc0000080, %ecx /* Long mode. */
        rdmsr
        or $0x100, %eax
        wrmsr
        lgdt table
        mov $0x80000033, %eax
        mov %eax, %cr0
        ljmp $8, $wide

        .code64
wide:   xor %ecx, %ecx
        xor %edx, %edx
        mov $0xe7, %eax /* Every vector and mask register. */
        xsetbv

        .macro send port, value
        mov $\port, %dx
        mov \value, %al
        out %al, %dx
        .endm
        mov $PROGRAM, %edi
        xor %ebx, %ebx
sector: send 0x1f6, $0xe0 /* Ask the ATA controller for sector %bx. */
        send 0x1f2, $1
        send 0x1f3, %bl
        send 0x1f4, %bh
        send 0x1f5, $0
        send 0x1f7, $0x20
busy:   in %dx, %al
        and $0x88, %al
        cmp $8, %al
        jne busy
        mov $0x1f0, %dx
        mov $256, %ecx
        rep insw
        inc %ebx
        cmp $SECTORS, %ebx
        jne sector

        mov $PROGRAM, %esp
        mov %esp, %eax
        call *%rax

segments:
        .quad 0, 0x00209a0000000000
table:  .word 15
        .long segments
        .org 510
        .word 0xaa55
