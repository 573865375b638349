/* Reads XML with expat, and writes it. */
#include "io/s3/xml.h"

#include "util/cursor.h"
#include "util/text.h"

#include <expat.h>

#include <limits.h>

enum { PATH_LIMIT = 512 };

typedef struct {
    XML_Parser expat;
    floe_s3_xml_visitor visit;
    void *context;
    char path[PATH_LIMIT]; /* each name after a slash */
    floe_buf text;
    const char *refusal;
} parser;

static void refuse(parser *p, const char *reason) {
    p->refusal = reason;
    XML_StopParser(p->expat, XML_FALSE);
}

static void on_start(void *self, const char *name, const char **attributes) {
    (void)attributes;
    parser *p = self;
    size_t used = strlen(p->path), length = strlen(name);
    if (used + length + 2 > PATH_LIMIT) {
        refuse(p, "nested too deeply");
        return;
    }
    p->path[used] = '/';
    memcpy(p->path + used + 1, name, length + 1);
    p->text.len = 0;
}

static void on_end(void *self, const char *name) {
    parser *p = self;
    if (p->refusal || p->text.failed) return;
    p->visit(p->context, p->path + 1, floe_buf_view(&p->text));
    p->path[strlen(p->path) - strlen(name) - 1] = 0;
    p->text.len = 0;
}

static void on_text(void *self, const char *text, int length) {
    floe_buf_append(&((parser *)self)->text, text, (size_t)length);
}

static void on_doctype(void *self, const char *name, const char *system, const char *public, int internal) {
    (void)name, (void)system, (void)public, (void)internal;
    refuse(self, "has a DTD");
}

floe_status floe_s3_xml_parse(floe_view document, floe_s3_xml_visitor visit, void *context, floe_error *err) {
    /* A server that keeps a slow reply alive with spaces may send them before the declaration. */
    floe_view text = floe_view_trim(document);
    if (text.len > INT_MAX) return floe_damaged(err, "the reply", INT_MAX, "too much XML");
    parser p = {.expat = XML_ParserCreate("UTF-8"), .visit = visit, .context = context};
    if (!p.expat) return floe_no_memory(err);
    XML_SetUserData(p.expat, &p);
    XML_SetElementHandler(p.expat, on_start, on_end);
    XML_SetCharacterDataHandler(p.expat, on_text);
    XML_SetStartDoctypeDeclHandler(p.expat, on_doctype);

    bool parsed = XML_Parse(p.expat, (const char *)text.data, (int)text.len, XML_TRUE) == XML_STATUS_OK;
    floe_status s = floe_buf_status(&p.text, err);
    if (!s && !parsed) {
        XML_Index at = XML_GetCurrentByteIndex(p.expat);
        s = floe_damaged(err, "the reply",
                         (uint64_t)(text.data - document.data) + (uint64_t)(at < 0 ? 0 : at), "bad XML (%s)",
                         p.refusal ? p.refusal : XML_ErrorString(XML_GetErrorCode(p.expat)));
    }
    XML_ParserFree(p.expat);
    floe_buf_release(&p.text);
    return s;
}

bool floe_s3_xml_can_carry(floe_view text) {
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        if (c < ' ' && c != '\t' && c != '\n' && c != '\r') return false;
        if (c == 0xef && text.len - i >= 3 && text.data[i + 1] == 0xbf && text.data[i + 2] >= 0xbe)
            return false; /* U+FFFE and U+FFFF */
    }
    return floe_utf8_valid_prefix(text) == text.len;
}

void floe_s3_xml_element(floe_buf *out, const char *name, floe_view text) {
    floe_buf_printf(out, "<%s>", name);
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        /* A parser would turn a bare carriage return into a line feed, and so name another object. */
        if (c < ' ' || c == '<' || c == '>' || c == '&')
            floe_buf_printf(out, "&#%d;", c);
        else
            floe_buf_byte(out, c);
    }
    floe_buf_printf(out, "</%s>", name);
}
