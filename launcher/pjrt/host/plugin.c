#include "launcher/pjrt/host/plugin.h"

kiln_status plugin_lacks(const plugin *p, const char *function, kiln_error *err) {
  return FAIL(err, KILN_UNSUPPORTED, "the %s plugin has no PJRT_%s", p->type, function);
}

static void destroy_error(const plugin *p, PJRT_Error *error) {
  if (error) p->api->PJRT_Error_Destroy(ARGS(Error_Destroy, .error = error));
}

/* Of another plugin's codes, only those that a caller can act on keep their meaning. */
static kiln_status status_of(const plugin *p, const PJRT_Error *error) {
  PJRT_Error_GetCode_Args *code = ARGS(Error_GetCode, .error = error);
  destroy_error(p, p->api->PJRT_Error_GetCode(code));
  kiln_status status = status_of_error_code(code->code);
  bool is_telling =
      status == KILN_CANCELLED || status == KILN_OUT_OF_MEMORY || status == KILN_UNSUPPORTED;
  return p->is_own || is_telling ? status : KILN_EXTERNAL;
}

kiln_status plugin_failure(const plugin *p, PJRT_Error *error, const char *function,
                           kiln_error *err) {
  kiln_status status = status_of(p, error);
  PJRT_Error_Message_Args *said = ARGS(Error_Message, .error = error, .message = "");
  p->api->PJRT_Error_Message(said);
  int length = (int)(said->message_size < sizeof *err ? said->message_size : sizeof *err);
  error_set(err, status, "%.*s", length, said->message);
  if (!p->is_own) error_prefix(err, "the %s plugin failed in PJRT_%s", p->type, function);
  destroy_error(p, error);
  return status;
}

kiln_status plugin_finish(const plugin *p, PJRT_Event *e, kiln_error *err) {
  if (!e) return KILN_OK;
  kiln_status status = CALL_PLUGIN(p, Event_Await, ARGS(Event_Await, .event = e), err);
  TELL_PLUGIN(p, Event_Destroy, .event = e);
  return status;
}

kiln_status plugin_check_type(const plugin *p, kiln_type type, kiln_error *err) {
  if (p->is_own || (int)buffer_type_of(type.dtype) < FIRST_NEWER_BUFFER_TYPE) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED, "the %s plugin cannot hold %s: PJRT has no such element type",
              p->type, kiln_dtype_name(type.dtype));
}
