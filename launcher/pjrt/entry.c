/* The library as a PJRT plugin. */
#include "launcher/pjrt/pjrt.h"

const PJRT_Api *GetPjrtApi(void) {
  return own_api();
}
