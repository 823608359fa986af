/* All that differs between Windows and the POSIX systems. Mind that `long` has 32 bits on Windows.
 * Only pool.c asks for the threads, which keeps windows.h and its macros from the other files. */
#ifdef _WIN32
#define FA_EXPORT __declspec(dllexport)
#pragma clang diagnostic ignored "-Wdll-attribute-on-redeclaration" /* fastact.h has none. */
#include <malloc.h>

/* This heap gives free pages back at once, and a call would fault its scratch memory in anew. */
static _Atomic(void *) fa_kept;

static inline void *fa_borrow(size_t bytes) {
    void *kept = atomic_exchange(&fa_kept, NULL);
    return kept && _msize(kept) >= bytes ? kept : (free(kept), malloc(bytes));
}

static inline void fa_give_back(void *block) {
    free(_msize(block) > 8 << 20 ? block : atomic_exchange(&fa_kept, block));
}
#else
#define FA_EXPORT __attribute__((visibility("default")))
#define fa_borrow malloc
#define fa_give_back free
#endif

#if defined(FA_NEEDS_THREADS) && defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static SRWLOCK mutex = SRWLOCK_INIT;
static CONDITION_VARIABLE wake = CONDITION_VARIABLE_INIT;

static void lock(void) { AcquireSRWLockExclusive(&mutex); }
static void unlock(void) { ReleaseSRWLockExclusive(&mutex); }
static void await_waking(void) { SleepConditionVariableSRW(&wake, &mutex, INFINITE, 0); }
static void wake_one(void) { WakeConditionVariable(&wake); }
static void yield(void) { SwitchToThread(); }
static void nap(void) { SwitchToThread(); } /* The shortest sleep can take 15 ms. */
static void watch_forks(void) {}

static int64_t now(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (int64_t)(ticks.QuadPart * (1e9 / rate.QuadPart));
}

typedef DWORD thread_result;

static bool start_thread(thread_result (*work)(void *)) {
    const HANDLE thread = CreateThread(NULL, 0, work, NULL, 0, NULL);
    return thread && CloseHandle(thread);
}

#elif defined(FA_NEEDS_THREADS)
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
static void await_waking(void) { pthread_cond_wait(&wake, &mutex); }
static void wake_one(void) { pthread_cond_signal(&wake); }
static void yield(void) { sched_yield(); }
static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL); }

static void forget_workers(void);

static void after_fork(void) {
    forget_workers();
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&wake, NULL);
}

static void register_fork(void) { pthread_atfork(NULL, NULL, after_fork); }

static void watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork);
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

typedef void *thread_result;

static bool start_thread(thread_result (*work)(void *)) {
    pthread_t thread;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous); /* Signals are for the host's threads. */
    const bool failed = pthread_create(&thread, NULL, work, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return !failed && !pthread_detach(thread);
}
#endif
