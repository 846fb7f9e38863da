/* No header is included, as that would come before the file's own feature macros. */
#ifndef DEVAGENT_PROBE_NUMBER
#define DEVAGENT_PROBE_NUMBER
#ifdef __APPLE__
extern int devagent_mkdir_NUMBER(const char *, unsigned) __asm__("_mkdir");
#else
extern int devagent_mkdir_NUMBER(const char *, unsigned) __asm__("mkdir");
#endif
static __inline__ __attribute__((unused)) int devagent_ran_NUMBER(int devagent_point, const char *devagent_mark) {
    static char seen[COUNT];
    if (!seen[devagent_point]) {
        seen[devagent_point] = 1;
        (void) devagent_mkdir_NUMBER(devagent_mark, 0700);
    }
    return 0;
}
#endif
#line 1
