#pragma once

/*
 * A connection to an HTTP server, for the stores that speak it. libcurl is loaded only when one is
 * configured: it brings some 30 libraries along.
 */

#include <curl/curl.h>

#include "cache/remote/store.h"

typedef struct HttpLink {
    Store store;
    CURL *handle; /* keeps the connection */
} HttpLink;

typedef struct HttpRequest {
    const char *method, *url;
    Strings headers;
    Bytes body;
    const char *user, *secret; /* for basic authentication; a secret alone is a bearer token */
} HttpRequest;

typedef struct HttpResponse {
    Buffer body;
    char etag[128];
    time_t date, modified; /* both by the server's clock; 0 if it did not say */
} HttpResponse;

void http_response_deinit(HttpResponse *response);

int http_load(Buffer *problem);
/* Returns the HTTP status, or a negative errno. */
int http_send(Store *store, const HttpRequest *request, HttpResponse *response);
void http_disconnect(Store *store);

/* Fails as a store does, for a status that is neither a success nor a miss. */
int http_fail(Store *store, const char *method, int status);
