/* The one thread pool. Workers start on first need, and the caller works too, so a job never
 * waits for a worker to wake. A caller that finds the pool busy does its job alone. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "core.h"
#include "float_mode.h"

/* How long a thread looks for more to do before it sleeps. */
#define SPIN_NANOSECONDS 100000
/* The least work that pays for waking one more thread. */
#define NANOSECONDS_PER_THREAD 40000

static _Atomic int thread_limit = 1;

static struct {
    atomic_bool busy;
    int started;

    /* The job. It changes only while `open` is false and nobody is `inside`. */
    fa_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_int seats; /* Workers take their numbers from here, counting down to 1. */
    atomic_bool open;
    atomic_int inside;

    atomic_uint generation;
    atomic_int sleepers;
} pool;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

int fastact_get_num_threads(void) { return thread_limit; }

void fastact_set_num_threads(int threads) {
    thread_limit = FA_MAX(1, FA_MIN(threads, FA_MAX_THREADS));
}

int fa_threads_for(double nanoseconds) {
    const int limit = thread_limit;
    const double worthwhile = nanoseconds * (1.0 / NANOSECONDS_PER_THREAD);
    return worthwhile >= limit ? limit : FA_MAX(1, (int)worthwhile);
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void drain(int worker) {
    for (size_t index; (index = pool.next++) < pool.count;) pool.task(pool.context, index, worker);
}

static void await_generation_after(unsigned seen) {
    for (const int64_t start = now(); now() - start < SPIN_NANOSECONDS; sched_yield())
        if (pool.generation != seen) return;
    pthread_mutex_lock(&mutex);
    pool.sleepers++;
    while (pool.generation == seen) pthread_cond_wait(&wake, &mutex);
    pool.sleepers--;
    pthread_mutex_unlock(&mutex);
}

static void *work(void *unused) {
    fa_enter_float_mode();
    for (;;) {
        const unsigned seen = pool.generation;
        pool.inside++;
        if (pool.open) {
            const int seat = pool.seats--;
            if (seat > 0) drain(seat);
        }
        pool.inside--;
        await_generation_after(seen);
    }
    return NULL;
}

/* The child of a fork has none of the workers, and may have been forked in the middle of a job. */
static void forget_workers(void) {
    memset(&pool, 0, sizeof pool);
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&wake, NULL);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* If a thread cannot be created, the others do its share. */
static void start_workers(int wanted) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous); /* Signals are for the host's threads. */
    for (pthread_t thread; pool.started < wanted; pool.started++) {
        if (pthread_create(&thread, NULL, work, NULL)) break;
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static bool claim_pool(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return !atomic_exchange(&pool.busy, true);
}

void fa_parallel(fa_task *task, void *context, size_t count, int threads) {
    if (threads < 2 || count < 2 || !claim_pool()) {
        for (size_t index = 0; index < count; index++) task(context, index, 0);
        return;
    }
    const int helpers = (int)FA_MIN((size_t)threads, count) - 1;
    pool.task = task;
    pool.context = context;
    pool.count = count;
    pool.next = 0;
    pool.seats = helpers;
    pool.open = true;
    pool.generation++;
    if (pool.started < helpers) start_workers(helpers);
    if (pool.sleepers) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        for (int k = 0; k < helpers; k++) pthread_cond_signal(&wake);
    }

    drain(0);
    pool.open = false;
    /* A worker that takes long has probably lost its core. Sleeping offers it this one. */
    for (const int64_t start = now(); pool.inside;)
        if (now() - start > SPIN_NANOSECONDS) nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    pool.busy = false;
}
