#include "show.h"

static void list(const char *folder) {
    struct dirent **entries;
    long count = show(folder, scandir(folder, &entries, NULL, alphasort));
    for (int i = 0; i < count; i++) dprintf(1, "%s %d\n", entries[i]->d_name, entries[i]->d_type);
}

/* Tries every call that takes one name on a name that is odd in some way. */
static void probe(const char *name) {
    dprintf(1, "-- %.40s\n", name);
    STAT(stat(name, &status));
    STAT(lstat(name, &status));
    READ(readlink(name, buffer, 100));
    int flags[] = {O_RDONLY, O_WRONLY, O_NOFOLLOW, O_DIRECTORY, O_CREAT | O_EXCL, O_CREAT};
    for (int i = 0; i < 6; i++) {
        int fd = open(name, flags[i], 0600);
        show("open", fd < 0 ? fd : close(fd));
    }
    SHOW(mkdir(name, 0777));
    SHOW(symlink("x", name));
    SHOW(rename(name, "folder"));
    SHOW(rename("folder", name));
    SHOW(rmdir(name));
    SHOW(unlink(name));
}

static void run(char **argv) {
    list(".");
    SHOW(symlink("loop", "loop"));
    SHOW(symlink("nowhere", "dangling"));
    SHOW(symlink("folder", "door"));
    SHOW(symlink("", "empty"));
    const char *names[] = {"",      ".",     "folder/..", "text/",    "text/x", "none/x",  "none/../text", "loop/x",
                           "loop",  "door/", "door/./",   "dangling", "link/",  "link",    "folder//inner", "text/."};
    for (int i = 0; i < 16; i++) probe(names[i]);
    char name[5000] = {0};
    probe(memset(name, 'n', 256));
    probe(memset(name, '/', 4096));
    SHOW(open(BAD, O_RDONLY));
    SHOW(open("none/", O_CREAT | O_WRONLY, 0600));
    SHOW(openat(99, "text", O_RDONLY));
    SHOW(openat(0, "text", O_RDONLY));
    WORKS(openat(99, "/", O_RDONLY));
    list(".");

    SHOW(link("text", "twin"));
    SHOW(link("text", "twin"));
    SHOW(link("folder", "twins"));
    SHOW(write(open("twin", O_WRONLY | O_APPEND), "more", 4));
    STAT(stat("text", &status));
    SHOW(rename("twin", "text"));
    SHOW(rename("twin", "nowhere"));
    SHOW(syscall(SYS_renameat2, AT_FDCWD, "text", AT_FDCWD, "nowhere", 1));
    SHOW(mkdir("a/", 0777));
    SHOW(mkdir("a/b", 01700));
    STAT(stat("a/b", &status));
    SHOW(rename("a", "a/b/c"));
    SHOW(rename("a/b", "a"));
    SHOW(rename("a", "text"));
    SHOW(rename("text", "a"));
    SHOW(rmdir("a"));
    int top = open(".", O_RDONLY), inner = open("a/b", O_RDONLY);
    SHOW(read(top, buffer, 1));
    SHOW(chdir("a/b"));
    SHOW(renameat(top, "a", top, "folder/moved"));
    dprintf(1, "%s\n", getcwd(buffer, 4096) + strlen(argv[1]));
    SHOW(syscall(SYS_getcwd, buffer, 2));
    SHOW(renameat(top, "folder", top, "renamed"));
    list("../..");
    SHOW(mkdirat(inner, "c", 0777));
    list("/proc/self/cwd");
    SHOW(rmdir("c"));
    SHOW(rmdir("../b"));
    SHOW(syscall(SYS_getcwd, buffer, 4096));
    SHOW(mkdir("d", 0777));
    SHOW(fchdir(top));
    SHOW(chdir("text"));
    SHOW(syscall(SYS_getdents64, top, buffer, 8));

    /* Entries go while their folder is read, in more than one piece. */
    mkdir("many", 0777);
    for (int i = 0; i < 1500; i++) sprintf(name, "many/entry-number-%d", i), close(creat(name, 0600));
    DIR *many = opendir("many");
    int removed = 0;
    for (struct dirent *entry; (entry = readdir(many));) removed += unlinkat(dirfd(many), entry->d_name, 0) == 0;
    SHOW(removed);
    SHOW(rmdir("many"));
    list(".");
}
