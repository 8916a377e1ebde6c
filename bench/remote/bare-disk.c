// bare-disk <bytes a read> <reads> <file>...   Answers each command on stdin with one line:
//   e  drops the files from the page cache
//   a  makes that many direct reads at random places in the first file, submitted all at once; answers in milliseconds
//   o  the same, submitted one by one, so that the disk starts on the first while the rest are prepared
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, SECTOR = 512, MAX_READS = 64 };

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static long round_up(long value, long unit) { return (value + unit - 1) / unit * unit; }

static void evict(char **paths) {
  static int is_synced;
  for (; *paths; paths++) {
    int fd = open(*paths, O_RDONLY);
    // Dirty pages would stay.
    if (fd < 0 || (!is_synced && fdatasync(fd)) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
      err(1, "cannot evict %s", *paths);
    close(fd);
  }
  is_synced = 1;
}

static double time_reads(aio_context_t context, int fd, char *memory, long size, long count, long batch) {
  struct iocb reads[MAX_READS], *queue[MAX_READS];
  struct io_event events[MAX_READS];
  long pages = (lseek(fd, 0, SEEK_END) - size) / PAGE;
  for (long i = 0; i < count; i++) {
    uintptr_t target = (uintptr_t)(memory + i * round_up(size, PAGE));
    reads[i] = (struct iocb){.aio_fildes = fd, .aio_buf = target, .aio_nbytes = size};
    reads[i].aio_offset = random() % pages * PAGE;
    queue[i] = &reads[i];
  }
  double start = now_ms();
  for (long i = 0; i < count; i += batch)
    if (syscall(SYS_io_submit, context, batch, queue + i) != batch) err(1, "io_submit");
  if (syscall(SYS_io_getevents, context, count, count, events, NULL) != count) err(1, "io_getevents");
  double elapsed = now_ms() - start;
  for (long i = 0; i < count; i++)
    if (events[i].res != size) errx(1, "a direct read failed");
  return elapsed;
}

int main(int argc, char **argv) {
  if (argc < 4 || atol(argv[2]) > MAX_READS) errx(2, "give the bytes a read, at most %d reads, and files", MAX_READS);
  long size = round_up(atol(argv[1]), SECTOR), count = atol(argv[2]);
  char *memory = aligned_alloc(PAGE, count * round_up(size, PAGE));
  aio_context_t context = 0;
  int fd = open(argv[3], O_RDONLY | O_DIRECT);
  if (!memory || fd < 0 || syscall(SYS_io_setup, MAX_READS, &context)) err(1, "cannot read %s directly", argv[3]);
  // Some disks have sectors as large as a page.
  if (pread(fd, memory, size, 0) < 0) size = round_up(size, PAGE);
  for (int command; (command = getchar()) != EOF; fflush(stdout)) {
    if (command == 'e') evict(argv + 3);
    printf("%f\n", command == 'e' ? 0 : time_reads(context, fd, memory, size, count, command == 'a' ? count : 1));
  }
}
