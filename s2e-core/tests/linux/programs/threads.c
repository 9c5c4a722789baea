/* Threads that wait for each other in every common way. */
#include "show.h"
#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t posted;
static volatile int flag;
static int turn, ends[2];
static __thread int own = 5;

static void *in_turn(void *number) {
    own += (long)number;
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&lock);
    while (turn != (long)number) pthread_cond_wait(&changed, &lock);
    SHOW(own), SHOW(gettid() == getpid());
    turn--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return number;
}

static void *spin(void *unused) {
    flag = 1;
    while (flag != 2) {}
    sem_post(&posted);
    return NULL;
}

static void on_signal(int number) { SHOW(own); }
static void *receive(void *unused) {
    own = 77, flag = 3;
    return (void *)read(ends[0], buffer, 1);
}

static void *outlive(void *first) {
    SHOW(pthread_join((pthread_t)first, NULL));
    return NULL;
}

static void run(char **argv) {
    pthread_t threads[4];
    void *result;
    turn = 3;
    pthread_barrier_init(&barrier, NULL, 4);
    for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, in_turn, (void *)i);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], &result), SHOW(result);

    sem_init(&posted, 0, 0);
    pthread_create(threads, NULL, spin, NULL);
    while (flag != 1) {}
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    SHOW(sem_timedwait(&posted, &deadline));
    flag = 2;
    SHOW(sem_wait(&posted));

    pipe(ends), signal(SIGUSR1, on_signal);
    pthread_create(threads, NULL, receive, NULL);
    while (flag != 3) sched_yield();
    pthread_kill(threads[0], SIGUSR1);
    write(ends[1], "x", 1);
    pthread_join(threads[0], &result), SHOW(result);
    pthread_create(threads, NULL, receive, NULL);
    usleep(1000);
    pthread_cancel(threads[0]);
    pthread_join(threads[0], &result), SHOW(result == PTHREAD_CANCELED);

    pthread_create(threads, NULL, outlive, (void *)pthread_self());
    pthread_exit(NULL);
}
