// Symbolic data crosses threads under a mutex.
// run: --sym-stdin 2
// outcomes: 0 42
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int total;

static void *add(void *byte) {
    pthread_mutex_lock(&lock);
    total += *(uint8_t *)byte;
    pthread_mutex_unlock(&lock);
    return 0;
}

int main(void) {
    uint8_t in[2];
    pthread_t threads[2];
    if (read(0, in, 2) != 2) return 255;
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, add, &in[i]);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    return total == 400 ? 42 : 0;
}
