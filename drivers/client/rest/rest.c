#include "drivers/client/rest/rest.h"

struct rest_client {
    const struct rest_settings *settings;
    struct login login;
    atomic_bool was_admitted;
    pthread_mutex_t lock;
    VECTOR(struct transfer *) idle;
};

struct exchange {
    const char *target;
    char *request; /* NULL for a GET */
    char *secret;
    long status;
    struct buffer answer;
};

struct rest_client *rest_client_create(const struct rest_settings *settings, const atomic_bool *must_stop)
{
    struct rest_client *self = NEW(struct rest_client);
    self->settings = settings;
    login_init(&self->login, settings, must_stop);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void rest_client_destroy(struct rest_client *self)
{
    VECTOR_EACH (transfer, self->idle) {
        transfer_free(*transfer);
        free(*transfer);
    }
    VECTOR_FREE(self->idle);
    pthread_mutex_destroy(&self->lock);
    login_free(&self->login);
    free(self);
}

static bool exchange_on(struct rest_client *self, struct transfer *transfer, struct exchange *exchange,
                        struct error *error)
{
    const struct rest_settings *settings = self->settings;
    char *url = text_format("%s/%s", settings->url, exchange->target);
    transfer_begin(transfer, exchange->request != NULL ? "POST" : "GET", url, REST_TIMEOUT_SECONDS,
                   settings->ca_file);
    free(url);
    curl_easy_setopt(transfer->curl, CURLOPT_ACCEPT_ENCODING, "");
    if (exchange->request != NULL) {
        transfer_add_header(transfer, "Content-Type: application/json");
        transfer_set_body(transfer, slice_of(exchange->request, strlen(exchange->request)));
    }
    free(exchange->secret);
    exchange->status = 0;
    exchange->answer.length = 0;
    if (!login_sign(&self->login, transfer, &exchange->secret, error))
        return false;
    CURLcode result = transfer_fetch(transfer, &exchange->answer);
    if (result == CURLE_OK)
        exchange->status = transfer_status(transfer);
    else
        transfer_explain(transfer, result, settings->url, CA_SETTING, error);
    return result == CURLE_OK;
}

static bool perform(struct rest_client *self, struct exchange *exchange, struct error *error)
{
    pthread_mutex_lock(&self->lock);
    struct transfer *transfer = self->idle.count > 0 ? self->idle.items[--self->idle.count] : NULL;
    pthread_mutex_unlock(&self->lock);
    if (transfer == NULL) {
        transfer = NEW(struct transfer);
        transfer_init(transfer, self->login.must_stop);
    }
    bool is_answered = exchange_on(self, transfer, exchange, error);
    pthread_mutex_lock(&self->lock);
    *VECTOR_PUSH(self->idle) = transfer;
    pthread_mutex_unlock(&self->lock);
    return is_answered;
}

/* AWS says 403 of credentials that have expired. */
static bool is_unknown_user(const struct rest_client *self, long status)
{
    return status == 401 || status == 419 || (status == 403 && self->settings->sigv4_service != NULL);
}

static void explain(const struct rest_client *self, const struct exchange *exchange, const json_t *answer,
                    bool may_mend, struct error *error)
{
    long status = exchange->status;
    const json_t *fault = json_object_get(answer, "error");
    const json_t *message = json_object_get(fault != NULL ? fault : answer, "message");
    char *words = transfer_quote(json_string_value(message), exchange->secret);
    bool is_passing = (status >= 500 && status != 501) || status == 408 || status == 409 || status == 429 ||
                      (status < 300 && self->was_admitted);
    const char *remedy = is_unknown_user(self, status) ? "check or renew the catalog's token or credentials"
                         : status == 403
                             ? "let this user create, load and update tables, and create namespaces"
                         : is_passing ? "check the catalog if this goes on"
                                      : "check that this is an Iceberg REST catalog, and catalog_warehouse";
    error_set(error, is_passing || may_mend ? ERROR_TRANSIENT : ERROR_FATAL, "%s answers %ld%s%s; %s",
              self->settings->url, status, status < 300 ? " without JSON" : "", words, remedy);
    free(words);
}

json_t *rest_call(struct rest_client *self, const char *target, const json_t *body, long *status,
                  struct error *error)
{
    struct exchange exchange = {.target = target,
                                .request = body != NULL ? json_dumps(body, JSON_COMPACT) : NULL};
    bool is_answered = perform(self, &exchange, error);
    bool may_renew = is_answered && is_unknown_user(self, exchange.status) && login_forget(&self->login);
    if (may_renew)
        is_answered = perform(self, &exchange, error);
    json_t *answer = json_loadb(buffer_text(&exchange.answer), exchange.answer.length, 0, NULL);
    bool is_good = is_answered && exchange.status < 300 && json_is_object(answer);
    /* Secrets that have worked may be on their way to being replaced. */
    if (is_answered && !is_good)
        explain(self, &exchange, answer,
                may_renew && self->was_admitted && is_unknown_user(self, exchange.status), error);
    else if (!is_good && exchange.secret == NULL && self->was_admitted)
        error->kind = ERROR_TRANSIENT;
    if (is_good)
        self->was_admitted = true;
    else
        json_decref(answer);
    *status = exchange.status;
    free(exchange.request);
    free(exchange.secret);
    buffer_free(&exchange.answer);
    return is_good ? answer : NULL;
}
