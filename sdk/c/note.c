// A plugin with no SDK and no C library: a Note's text goes into a ConfigMap of the same name.

#include "plugin.h"

static const string crd = STRING(
    "{\"apiVersion\":\"apiextensions.k8s.io/v1\",\"kind\":\"CustomResourceDefinition\","
    "\"metadata\":{\"name\":\"notes.c.example.com\"},"
    "\"spec\":{\"group\":\"c.example.com\",\"scope\":\"Namespaced\","
    "\"names\":{\"kind\":\"Note\",\"plural\":\"notes\"},"
    "\"versions\":[{\"name\":\"v1\",\"served\":true,\"storage\":true,\"subresources\":{\"status\":{}},"
    "\"schema\":{\"openAPIV3Schema\":{\"type\":\"object\",\"properties\":{"
    "\"spec\":{\"type\":\"object\",\"properties\":{\"text\":{\"type\":\"string\"}}},"
    "\"status\":{\"type\":\"object\",\"x-kubernetes-preserve-unknown-fields\":true}}}}}]}}");

// The end of the JSON key or value that starts here. The host writes no white space.
static const char *skip(const char *at, const char *end) {
    bool quoted = false;
    for (int depth = 0; at < end; at++) {
        if (*at == '"') quoted = !quoted;
        else if (quoted) at += *at == '\\';
        else if (*at == '{' || *at == '[') depth++;
        else if (depth > 0) depth -= *at == '}' || *at == ']';
        else if (*at == ':' || *at == ',' || *at == '}') break;
    }
    return at;
}

// The JSON text of an object's member, or an empty string. The name includes its quotes.
static string member(string json, string name) {
    if (json.length == 0) return json;
    const char *end = json.bytes + json.length;
    for (const char *key = json.bytes + 1; key < end;) {
        const char *value = skip(key, end) + 1, *after = skip(value, end);
        size_t same = 0;
        while (same < name.length && key + same < value && key[same] == name.bytes[same]) same++;
        if (same == name.length) return (string){value, after - value};
        key = after + 1;
    }
    return (string){};
}

static string join(const string *parts, size_t count) {
    string joined = {cabi_realloc(nullptr, 0, 1, 0), 0};
    // Allocations follow one another, so the copies make one string.
    for (size_t i = 0; i < count; joined.length += parts[i++].length) {
        __builtin_memcpy(cabi_realloc(nullptr, 0, 1, parts[i].length), parts[i].bytes, parts[i].length);
    }
    return joined;
}

// Parameters are flattened into numbers. Here they are the target, an option<kind>, and the config.
EXPORT("describe")
const describe_result *describe(bool, char *, size_t, char *, size_t, char *, size_t) {
    static const describe_result result = {.ok = {
        .name = STRING("c-note"),
        .version = STRING("0.1.0"),
        .crds = {&crd, 1},
        .permissions = STRING("{\"manage\":[{\"apiGroups\":[\"\"],\"resources\":[\"configmaps\"]}]}"),
        .status_writer = STATUS_WRITER_HOST,
        .options = STRING("{\"for\":{\"apiVersion\":\"c.example.com/v1\",\"kind\":\"Note\"}}"),
    }};
    return &result;
}

// After the parent come the config, the children, the last pass and the options.
#define REST_OF_REQUEST char *, size_t, void *, size_t, bool, void *, size_t, char *, size_t

EXPORT("reconcile")
const reconcile_result *reconcile(char *parent_json, size_t length, REST_OF_REQUEST) {
    static reconcile_result result;
    static object config_map = {.mode = MODE_APPLY};

    string parent = {parent_json, length};
    string name = member(member(parent, STRING("\"metadata\"")), STRING("\"name\""));
    string text = member(member(parent, STRING("\"spec\"")), STRING("\"text\""));
    if (text.length == 0) {
        result.failed = true;
        result.error = (failure){.message = STRING("spec.text is missing"), .permanent = true};
        return &result;
    }

    string note = STRING("writing a note");
    log_write(LEVEL_INFO, note.bytes, note.length, nullptr, 0);
    string parts[] = {
        STRING("{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"name\":"), name,
        STRING("},\"data\":{\"text\":"), text, STRING("}}"),
    };
    config_map.manifest = join(parts, sizeof parts / sizeof *parts);
    result.ok = (response){.objects = {&config_map, 1}};
    return &result;
}

// The world needs it, but the host calls it only if the description says `finalizes`.
EXPORT("finalize")
const finalize_result *finalize(char *, size_t, REST_OF_REQUEST) {
    static const finalize_result result = {.ok = {.done = true}};
    return &result;
}
