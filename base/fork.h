/* A forked child has its parent's memory, but only the thread that forked. Whatever owns threads or
 * connections notes the generation that made them. In a later one it starts afresh, and neither
 * waits for those nor says goodbye to them. */
#pragma once

#include <stdint.h>

/* How many forks lie between the process that loaded kiln and this one. It costs one load. */
uint32_t fork_generation(void);
