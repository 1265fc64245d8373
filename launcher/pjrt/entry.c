/* The library as a PJRT plugin. */
#include "launcher/pjrt/pjrt.h"
#include "launcher/pjrt/wrap/wrap.h"

const PJRT_Api *GetPjrtApi(void) {
  return wrap_api(own_api());
}
