#pragma once

/* declaration.c reads modules, variables and functions' heads, and statement.c their bodies. */

#include "tests/ptx/lexer.h"

typedef enum BindingKind {
    BINDING_SYMBOL,
    BINDING_REGISTER,
    BINDING_FRAME, /* a .local variable, or a .param of a function or a call */
    BINDING_KERNEL_PARAMETER,
    BINDING_LABEL,
    BINDING_TARGETS,
} BindingKind;

typedef struct Binding {
    Name *name;
    struct Binding *shadowed;
    BindingKind kind;
    size_t depth; /* in the stack of bindings */
    Symbol *symbol;
    Type type;
    uint32_t at, size; /* an offset, or a label's instruction */
    uint32_t count;    /* of the registers of %r<count>, or of .branchtargets */
    uint32_t *slots;   /* 0 until a register is used */
    Name **targets;
} Binding;

typedef struct LabelUse {
    Name *name;
    Operand *operand;
    size_t instruction;
} LabelUse;

typedef struct Parser {
    Lexer lexer;
    PtxProgram *program;
    Arena *arena;
    ARRAY(Binding *) bindings; /* a stack of scopes */
    ARRAY(LabelUse) label_uses;
    PtxFunction *function;
} Parser;

void parse_module(Parser *parser, const char *text);
/* At a directive. Reads variables up to the semicolon. */
void parse_variables(Parser *parser);
/* After the opening brace. */
void parse_body(Parser *parser);

Binding *scope_bind(Parser *parser, Name *name, BindingKind kind);
/* Ends the scope that began when there were `count` bindings. */
void scope_end(Parser *parser, size_t count);
uint32_t add_slot(Parser *parser, uint64_t value);
uint32_t register_slot(Parser *parser, Binding *binding, uint32_t index);
