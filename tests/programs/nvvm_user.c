/*
 * An ordinary user of libNVVM, linked with -lnvvm. Its arguments are a script, and it prints all
 * that the library gives back, so that two runs can be compared:
 *
 *     add FILE NAME | lazy FILE NAME | compile 'OPTION...' | verify 'OPTION...' | misuse
 *     threads 'OPTION...' (compile a new program of the last file, from several threads)
 *     fork (the rest of the script runs in a child, and then in the parent)
 */

#include <nvvm.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4

static char module[1 << 20];
static size_t module_size;
static const char *options[16];
static int option_count;

static void print_text(const char *what, nvvmProgram program,
                       nvvmResult (*get_size)(nvvmProgram, size_t *),
                       nvvmResult (*get)(nvvmProgram, char *)) {
    size_t size = 0;
    int status = get_size(program, &size);
    char *text = malloc(size + 1);

    printf("%s: %d, %d, %zu bytes\n", what, status, get(program, text), size);
    fwrite(text, 1, size, stdout);
    putchar('\n');
    free(text);
}

static void report(const char *call, nvvmResult status, nvvmProgram program) {
    flockfile(stdout);
    printf("%s: %s\n", call, nvvmGetErrorString(status));
    print_text("result", program, nvvmGetCompiledResultSize, nvvmGetCompiledResult);
    print_text("log", program, nvvmGetProgramLogSize, nvvmGetProgramLog);
    funlockfile(stdout);
}

static void read_module(const char *path) {
    FILE *file = fopen(path, "rb");

    if (!file)
        abort();
    module_size = fread(module, 1, sizeof module, file);
    fclose(file);
}

static void split_options(char *text) {
    option_count = 0;
    for (char *option = strtok(text, " "); option; option = strtok(NULL, " "))
        options[option_count++] = option;
}

static void *compile_alone(void *unused) {
    nvvmProgram program;

    nvvmCreateProgram(&program);
    nvvmAddModuleToProgram(program, module, module_size, NULL);
    report("thread", nvvmCompileProgram(program, option_count, options), program);
    nvvmDestroyProgram(&program);
    return unused;
}

static void compile_in_threads(void) {
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, compile_alone, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

#define REPORT(call) report(#call, call, program)

static void misuse(nvvmProgram program) {
    nvvmProgram none = NULL;

    REPORT(nvvmCreateProgram(NULL));
    REPORT(nvvmDestroyProgram(NULL));
    REPORT(nvvmDestroyProgram(&none));
    REPORT(nvvmAddModuleToProgram(NULL, "", 0, NULL));
    REPORT(nvvmAddModuleToProgram(program, NULL, 5, NULL));
    REPORT(nvvmLazyAddModuleToProgram(program, NULL, 0, NULL));
    REPORT(nvvmCompileProgram(NULL, 0, NULL));
    REPORT(nvvmVerifyProgram(NULL, 0, NULL));
    REPORT(nvvmCompileProgram(program, -1, NULL));
    REPORT(nvvmCompileProgram(program, 1, NULL));
    REPORT(nvvmCompileProgram(program, 1, (const char *[]){NULL}));
    REPORT(nvvmGetCompiledResultSize(program, NULL));
    report("no program", NVVM_SUCCESS, NULL);
}

int main(int argc, char **argv) {
    int version[6] = {0};
    nvvmProgram program;

    nvvmVersion(&version[0], &version[1]);
    nvvmIRVersion(&version[2], &version[3], &version[4], &version[5]);
    for (int i = 0; i < 6; i++)
        printf("%d\n", version[i]);
    if (nvvmCreateProgram(&program) != NVVM_SUCCESS)
        return 1;

    for (char **word = argv + 1; word < argv + argc; word++) {
        const char *verb = *word;

        if (!strcmp(verb, "add") || !strcmp(verb, "lazy")) {
            read_module(*++word);
            report(verb,
                   (*verb == 'a' ? nvvmAddModuleToProgram : nvvmLazyAddModuleToProgram)(
                       program, module, module_size, *++word),
                   program);
        } else if (!strcmp(verb, "compile") || !strcmp(verb, "verify")) {
            split_options(*++word);
            report(verb,
                   (*verb == 'c' ? nvvmCompileProgram : nvvmVerifyProgram)(program, option_count,
                                                                           options),
                   program);
        } else if (!strcmp(verb, "threads")) {
            split_options(*++word);
            compile_in_threads();
        } else if (!strcmp(verb, "fork")) {
            fflush(stdout);
            if (fork() > 0)
                wait(NULL);
        } else {
            misuse(program);
        }
    }
    return nvvmDestroyProgram(&program) != NVVM_SUCCESS || program;
}
