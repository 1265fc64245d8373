/* The kiln command: finds the command, runs it, and turns its status into an exit code. */
#include <errno.h>
#include <string.h>

#include "cli/commands/commands.h"

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_WRONG_CALL = 2 };

typedef enum operand_count { NO_PROGRAM, ONE_PROGRAM, SOME_PROGRAMS } operand_count;

typedef struct command {
  const char *name;
  command_id id;
  operand_count operands;
  kiln_status (*run)(job *j, kiln_error *err);
  const char *summary;
} command;

static const command commands[] = {
    {"run", RUN, ONE_PROGRAM, command_run, "Run a program, and print or save its results"},
    {"bench", BENCH, ONE_PROGRAM, command_bench, "Time a program's cold compile and its launches"},
    {"compile", COMPILE, SOME_PROGRAMS, command_compile,
     "Compile programs, or print a stage of their compilation"},
    {"inspect", INSPECT, ONE_PROGRAM, command_inspect, "List a program's arguments and results"},
    {"devices", DEVICES, NO_PROGRAM, command_devices, "List the devices"},
    {0},
};

static void print_overview(FILE *stream) {
  fputs("Usage: kiln COMMAND [PROGRAM] [OPTION]...\n"
        "Compile StableHLO programs just in time, and run them.\n\nCommands:\n",
        stream);
  for (const command *c = commands; c->name; c++)
    fprintf(stream, "  %-9s%s\n", c->name, c->summary);
  fputs("\n'kiln COMMAND --help' lists a command's options; 'kiln --version' gives the version.\n"
        "The exit code is 0 for success, 1 for a failed program or file, 2 for a wrong call.\n",
        stream);
}

static void print_help(const command *c) {
  static const char *const operands[] = {"", " PROGRAM", " PROGRAM..."};
  printf("Usage: kiln %s%s [OPTION]...\n%s.\n", c->name, operands[c->operands], c->summary);
  if (c->operands != NO_PROGRAM)
    puts("PROGRAM is a file of StableHLO text, or - for the standard input.");
  putchar('\n');
  options_print_help(c->id);
}

static kiln_status check_operands(const command *c, const words *programs, kiln_error *err) {
  if (c->operands != NO_PROGRAM && programs->count == 0)
    return FAIL_USAGE(err, "%s needs a program; see 'kiln %s --help'", c->name, c->name);
  size_t allowed = c->operands == ONE_PROGRAM;
  if (c->operands != SOME_PROGRAMS && programs->count > allowed)
    return FAIL_USAGE(err, "unexpected '%s'%s", programs->items[allowed],
                      c->id & (RUN | BENCH) ? "; each input needs its own -i" : "");
  return KILN_OK;
}

static kiln_status print_report(const json_t *report, kiln_error *err) {
  if (json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) != 0 && !ferror(stdout))
    return FAIL_NO_MEMORY(err);
  putchar('\n');
  return KILN_OK;
}

static kiln_status execute(const command *c, const options *o, kiln_error *err) {
  if (o->help) {
    print_help(c);
    return KILN_OK;
  }
  TRY(check_operands(c, &o->programs, err));
  job j;
  kiln_status status = job_open(o, &j, err);
  if (status == KILN_OK) status = c->run(&j, err);
  if (status == KILN_OK && o->json) status = print_report(j.report, err);
  job_close(&j);
  return status;
}

/* `arguments` starts at the command's name and ends in NULL. */
static kiln_status dispatch(char *const *arguments, kiln_error *err) {
  const char *name = arguments[0];
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    print_overview(stdout);
    return KILN_OK;
  }
  if (strcmp(name, "--version") == 0) {
    printf("kiln %s\n", kiln_version());
    return KILN_OK;
  }
  const command *c = commands;
  while (c->name && strcmp(c->name, name) != 0) c++;
  if (!c->name) return FAIL_USAGE(err, "'%s' is not a command; 'kiln --help' lists them", name);

  options o;
  kiln_status status = options_parse(c->id, arguments + 1, &o, err);
  if (status == KILN_OK) status = execute(c, &o, err);
  options_free(&o);
  return status;
}

int main(int argc, char **argv) {
  if (argc < 2) {
    print_overview(stderr);
    return EXIT_WRONG_CALL;
  }
  kiln_error err;
  kiln_status status = dispatch(argv + 1, &err);
  if ((fflush(stdout) != 0 || ferror(stdout)) && status == KILN_OK)
    status = FAIL_IO(&err, "cannot write the standard output: %s", strerror(errno));
  if (status == KILN_OK) return EXIT_OK;
  fprintf(stderr, "kiln: %s\n", err.message);
  return status == KILN_INVALID_ARGUMENT || status == KILN_NOT_FOUND ? EXIT_WRONG_CALL
                                                                     : EXIT_FAILED;
}
