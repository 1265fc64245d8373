#include "tests/launcher/pjrt/spy.h"

spy_state spy;
_Thread_local char spied_program[4096];
