// The part of wit/plugin.wit that note.c uses, laid out by the canonical ABI.
//
// A record is a struct, an enum a byte, and a string or list a pointer and a length. An option or
// result is a byte and then its payload.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name("wasmop:plugin/reconciler@1.0.0#" name)))
#define IMPORT(interface, name) \
    __attribute__((import_module("wasmop:plugin/" interface "@1.0.0"), import_name(name)))

#define LIST(item) struct { const item *items; size_t length; }
#define OPTION(value_type) struct { bool some; value_type value; }
#define RESULT(ok_type, error_type) struct { bool failed; union { ok_type ok; error_type error; }; }

// UTF-8 with no terminator.
typedef struct {
    const char *bytes;
    size_t length;
} string;

#define STRING(literal) ((string){literal, sizeof literal - 1})

enum : uint8_t { MODE_APPLY = 0 };
enum : uint8_t { STATUS_WRITER_HOST = 0 };
enum : uint8_t { LEVEL_INFO = 1 };

typedef struct {
    uint8_t state;
    string message;
} health;

typedef struct {
    string manifest;
    uint8_t mode;
    string options;
} object;

typedef struct {
    bool warning;
    string reason, message;
} event;

typedef struct {
    string name, version;
    LIST(string) crds;
    string permissions;
    bool finalizes;
    uint8_t status_writer;
    string options;
} description;

typedef struct {
    LIST(object) objects;
    OPTION(string) status;
    OPTION(health) health;
    LIST(event) events;
    OPTION(uint64_t) requeue_after_millis;
    OPTION(string) parent_patch;
    string options;
} response;

typedef struct {
    string message;
    bool permanent;
    OPTION(string) status;
    LIST(event) events;
    string options;
} failure;

typedef struct {
    response response;
    bool done;
} finalization;

typedef RESULT(description, string) describe_result;
typedef RESULT(response, failure) reconcile_result;
typedef RESULT(finalization, failure) finalize_result;

IMPORT("log", "write")
void log_write(uint8_t level, const char *message, size_t length, const void *fields, size_t field_count);

// The host calls this for room to write arguments and answers in. An instance serves one call, so
// nothing is freed, and the host never resizes.
__attribute__((export_name("cabi_realloc")))
void *cabi_realloc(void *, size_t, size_t align, size_t size) {
    constexpr size_t page = 65536;
    extern char __heap_base;
    static uintptr_t next = (uintptr_t)&__heap_base;

    uintptr_t start = (next + align - 1) & ~(align - 1);
    next = start + size;
    size_t needed = next / page + 1, present = __builtin_wasm_memory_size(0);
    if (needed > present && __builtin_wasm_memory_grow(0, needed - present) == SIZE_MAX) {
        __builtin_trap();
    }
    return (void *)start;
}
