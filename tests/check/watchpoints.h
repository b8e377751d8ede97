#pragma once
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void say_if_watchpoints_are_granted(void) {
    static char byte;
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT, .size = sizeof event, .bp_type = HW_BREAKPOINT_RW,
                                    .bp_addr = (uintptr_t)&byte, .bp_len = 1, .exclude_kernel = 1, .exclude_hv = 1};
    puts(close(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0)) ? "refused" : "granted");
}
