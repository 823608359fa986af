/* As much of a C library as hashes.c needs on a bare machine. It has no threads, so the pool's
 * callers work alone, and the program ends before its last check. */
#include <stdarg.h>
#include <stddef.h>

#define THREAD_BLOCK ((char *)0x1800000)
#define HEAP ((char *)0x2000000)

/* Bochs prints what goes to port 0xe9, and stops at the word "Shutdown" on port 0x8900. */
static void send(unsigned short port, const char *text) {
    for (; *text; text++) __asm__ volatile("outb %0, %1" : : "a"(*text), "d"(port));
}

void exit(int status) {
    for (;;) send(0x8900, "Shutdown");
}

/* It knows %s and %016llx. */
static int print(const char *format, va_list values) {
    for (; *format; format++) {
        if (*format != '%') {
            send(0xe9, (char[]){*format, 0});
        } else if (*++format == 's') {
            send(0xe9, va_arg(values, char *));
        } else {
            const unsigned long value = va_arg(values, unsigned long);
            for (int shift = 60; shift >= 0; shift -= 4)
                send(0xe9, (char[]){"0123456789abcdef"[value >> shift & 15], 0});
            format += 5;
        }
    }
    va_end(values);
    return 0;
}

void *stderr;

int printf(const char *format, ...) {
    va_list values;
    va_start(values, format);
    return print(format, values);
}

int fprintf(void *file, const char *format, ...) {
    va_list values;
    va_start(values, format);
    return print(format, values);
}

void *memcpy(void *to, const void *from, size_t size) {
    void *at = to;
    __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *memmove(void *to, const void *from, size_t size) {
    if (to < from) return memcpy(to, from, size);
    while (size--) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *to, int value, size_t size) {
    void *at = to;
    __asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(value) : "memory");
    return to;
}

int strcmp(const char *a, const char *b) {
    while (*a && *a == *b) a++, b++;
    return *a - *b;
}

/* The heap starts afresh whenever everything has been freed. */
static size_t used, blocks;

void *malloc(size_t size) {
    char *block = HEAP + used;
    used += (size + 16) & ~(size_t)15;
    blocks++;
    return block;
}

void *calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }

void free(void *block) {
    if (!--blocks) used = 0;
}

/* The linker gives this every other name. As pthread_create(), it fails. */
int unsupported(void) { return 1; }

int main(int argc, char **argv);
extern char thread_start[], thread_data_end[], thread_end[];

/* Thread-local variables lie below the block that FS points to, which starts with its address. */
__attribute__((section(".entry"))) void _start(void) {
    char *variables = THREAD_BLOCK - (thread_end - thread_start);
    memcpy(variables, thread_start, thread_data_end - thread_start);
    *(char **)THREAD_BLOCK = THREAD_BLOCK;
    __asm__ volatile("wrmsr" : : "c"(0xc0000100), "a"(THREAD_BLOCK), "d"(0) : "memory");
    exit(main(2, (char *[]){"hashes", BACKEND}));
}
