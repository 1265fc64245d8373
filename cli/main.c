/* The kiln command: finds the command, runs it, and turns its status into an exit code. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "cli/buffer.h"
#include "cli/commands/commands.h"
#include "cli/interrupt.h"

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_WRONG_CALL = 2 };

typedef struct operands {
  const char *usage, *noun, *help;
  size_t most;
} operands;

#define PROGRAM_HELP                                                                               \
  "PROGRAM is a file of StableHLO, as text or bytecode, or - for the standard input.\n"
static const operands nothing = {"", NULL, "", 0};
static const operands program = {" PROGRAM", "a program", PROGRAM_HELP, 1};
static const operands programs = {" PROGRAM...", "a program", PROGRAM_HELP, SIZE_MAX};
static const operands cases = {
    " FILE...", "a file", "FILE is self-checking StableHLO, or a folder of such .mlir files.\n",
    SIZE_MAX};
static const operands bundle = {" BUNDLE", "a bundle", "BUNDLE is a file of cache entries.\n", 1};

typedef struct command {
  const char *name;
  command_id id;
  const operands *operands;
  kiln_status (*run)(job *j, kiln_error *err);
  const char *summary;
  const struct menu *menu; /* instead of `run` */
} command;

typedef struct menu {
  const char *prefix; /* the words before a command's name, after "kiln " */
  const char *summary;
  const command *commands;
} menu;

static const command cache_commands[] = {
    {"stats", PLAIN, &nothing, command_cache_stats,
     .summary = "Say where the cache is, and how full"},
    {"list", PLAIN, &nothing, command_cache_list,
     .summary = "List the entries, the last used first"},
    {"verify", PLAIN, &nothing, command_cache_verify,
     .summary = "Check every entry, and remove the damaged"},
    {"prune", PRUNE, &nothing, command_cache_prune,
     .summary = "Remove entries until the rest fit the caps"},
    {"clear", PLAIN, &nothing, command_cache_clear, .summary = "Remove every entry"},
    {"explain", EXPLAIN, &program, command_cache_explain,
     .summary = "Say whether a program is cached, or what differs from the nearest entry"},
    {"export", PLAIN, &bundle, command_cache_export, .summary = "Write the entries to one file"},
    {"import", PLAIN, &bundle, command_cache_import,
     .summary = "Add the entries of an exported file"},
    {0},
};

static const menu cache_menu = {"cache ", "Look after the disk cache", cache_commands};

static const command commands[] = {
    {"run", RUN, &program, command_run, .summary = "Run a program, and print or save its results"},
    {"bench", BENCH, &program, command_bench,
     .summary = "Time a program's cold compile and its launches"},
    {"compile", COMPILE, &programs, command_compile,
     .summary = "Compile programs into the cache, or print a stage of their compilation"},
    {"check", CHECK, &cases, command_check, .summary = "Run programs that check their own results"},
    {"inspect", INSPECT, &program, command_inspect,
     .summary = "List a program's arguments and results"},
    {"devices", PLAIN, &nothing, command_devices, .summary = "List the devices"},
    {"flags", PLAIN, &nothing, command_flags, .summary = "List each flag's value, and what set it"},
    {"rollout", ROLLOUT, &nothing, command_rollout,
     .summary = "Say which path each device takes and why, or compare the two paths"},
    {"cache", .summary = "Look after the disk cache", .menu = &cache_menu},
    {0},
};

static const menu main_menu = {"", "Compile StableHLO programs just in time, and run them",
                               commands};

static void print_overview(const menu *m, FILE *stream) {
  fprintf(stream, "Usage: kiln %sCOMMAND [FILE] [OPTION]...\n%s.\n\nCommands:\n", m->prefix,
          m->summary);
  for (const command *c = m->commands; c->name; c++)
    fprintf(stream, "  %-9s%s\n", c->name, c->summary);
  fprintf(
      stream,
      "\n'kiln %sCOMMAND --help' lists a command's options; 'kiln --version' gives the version.\n"
      "The exit code is 0 for success, 1 for a failed program or file, 2 for a wrong call.\n",
      m->prefix);
}

static void print_help(const menu *m, const command *c) {
  printf("Usage: kiln %s%s%s [OPTION]...\n%s.\n%s\n", m->prefix, c->name, c->operands->usage,
         c->summary, c->operands->help);
  options_print_help(c->id);
}

static kiln_status check_operands(const menu *m, const command *c, const words *given,
                                  kiln_error *err) {
  const operands *wanted = c->operands;
  if (wanted->most && given->count == 0)
    return FAIL_USAGE(err, "%s needs %s; see 'kiln %s%s --help'", c->name, wanted->noun, m->prefix,
                      c->name);
  if (given->count > wanted->most)
    return FAIL_USAGE(err, "unexpected '%s'%s", given->items[wanted->most],
                      c->id & (RUN | BENCH) ? "; each input needs its own -i" : "");
  if (wanted == &bundle && is_standard_stream(given->items[0]))
    return FAIL_USAGE(err, "a bundle is a file, and cannot be a standard stream");
  return KILN_OK;
}

static kiln_status print_report(const json_t *report, kiln_error *err) {
  if (json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) != 0 && !ferror(stdout))
    return FAIL_NO_MEMORY(err);
  putchar('\n');
  return KILN_OK;
}

static kiln_status execute(const menu *m, const command *c, const options *o, kiln_error *err) {
  if (o->help) {
    print_help(m, c);
    return KILN_OK;
  }
  TRY(check_operands(m, c, &o->operands, err));
  job j;
  kiln_status status = job_open(o, &j, err);
  if (status == KILN_OK) status = c->run(&j, err);
  if (o->json && (status == KILN_OK || j.reports_failure) && print_report(j.report, err) != KILN_OK)
    status = err->status;
  job_close(&j);
  return status;
}

/* `arguments` starts at the command's name and ends in NULL. */
static kiln_status dispatch(const menu *m, char *const *arguments, kiln_error *err) {
  const char *name = arguments[0];
  if (!name) return FAIL_USAGE(err, "a command is missing; 'kiln %s--help' lists them", m->prefix);
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    print_overview(m, stdout);
    return KILN_OK;
  }
  if (strcmp(name, "--version") == 0) {
    printf("kiln %s\n", kiln_version());
    return KILN_OK;
  }
  const command *c = m->commands;
  while (c->name && strcmp(c->name, name) != 0) c++;
  if (!c->name)
    return FAIL_USAGE(err, "'%s' is not a command; 'kiln %s--help' lists them", name, m->prefix);
  if (c->menu) return dispatch(c->menu, arguments + 1, err);

  options o;
  kiln_status status = options_parse(c->id, arguments + 1, &o, err);
  if (status == KILN_OK) status = execute(m, c, &o, err);
  options_free(&o);
  return status;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    print_overview(&main_menu, stderr);
    return EXIT_WRONG_CALL;
  }
  signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then an error like a full disk */
  kiln_error err;
  kiln_status status = interrupts_catch(&err);
  if (status == KILN_OK) status = dispatch(&main_menu, argv + 1, &err);
  bool was_interrupted = kiln_is_cancelled(interruption());
  interrupts_release();
  if (was_interrupted) {
    fputs("kiln: interrupted\n", stderr);
    return EXIT_INTERRUPTED;
  }
  if ((fflush(stdout) != 0 || ferror(stdout)) && status == KILN_OK)
    status = FAIL_IO(&err, "cannot write the standard output: %s", strerror(errno));
  if (status == KILN_OK) return EXIT_OK;
  print_failure(&err);
  return status == KILN_INVALID_ARGUMENT || status == KILN_NOT_FOUND ? EXIT_WRONG_CALL
                                                                     : EXIT_FAILED;
}
