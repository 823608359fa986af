/* The one thread pool. Workers start on first need, and the caller works too, so a job never
 * waits for a worker to wake. A caller that finds the pool busy does its job alone. */
#define FA_NEEDS_THREADS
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

int fastact_get_num_threads(void) { return thread_limit; }

void fastact_set_num_threads(int threads) {
    thread_limit = FA_MAX(1, FA_MIN(threads, FA_MAX_THREADS));
}

int fa_threads_for(double nanoseconds) {
    const int limit = thread_limit;
    const double worthwhile = nanoseconds * (1.0 / NANOSECONDS_PER_THREAD);
    return worthwhile >= limit ? limit : FA_MAX(1, (int)worthwhile);
}

static void drain(int worker) {
    for (size_t index; (index = pool.next++) < pool.count;) pool.task(pool.context, index, worker);
}

static void await_generation_after(unsigned seen) {
    for (const int64_t start = now(); now() - start < SPIN_NANOSECONDS; yield())
        if (pool.generation != seen) return;
    lock();
    pool.sleepers++;
    while (pool.generation == seen) await_waking();
    pool.sleepers--;
    unlock();
}

static thread_result work(void *unused) {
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
    return 0;
}

/* The child of a fork has none of the workers, and may have been forked in the middle of a job. */
FA_UNUSED static void forget_workers(void) { memset(&pool, 0, sizeof pool); }

static bool claim_pool(void) {
    watch_forks();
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
    /* If a thread cannot be created, the others do its share. */
    while (pool.started < helpers && start_thread(work)) pool.started++;
    if (pool.sleepers) {
        lock();
        unlock();
        for (int k = 0; k < helpers; k++) wake_one();
    }

    drain(0);
    pool.open = false;
    /* A worker that takes long has probably lost its core. Sleeping offers it this one. */
    for (const int64_t start = now(); pool.inside;)
        if (now() - start > SPIN_NANOSECONDS) nap();
    pool.busy = false;
}
