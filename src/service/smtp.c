#include "service/smtp.h"

#ifdef HAVE_CURL_CURL_H

#include "base/library.h"

/* Its macros would stand in for the functions that are loaded here. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#undef curl_easy_getinfo
#undef curl_easy_setopt

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* How long a shutdown waits for a server that has said nothing yet, and for one that answers. */
#define SILENT_GRACE_US SECOND_US
#define ANSWERING_GRACE_US (6 * SECOND_US)

enum { POLL_MS = 50, CONNECT_TIMEOUT_S = 20, SEND_TIMEOUT_S = 60 };

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_cleanup) X(curl_easy_strerror) X(curl_slist_append) \
    X(curl_slist_free_all) X(curl_multi_init) X(curl_multi_add_handle) X(curl_multi_perform) X(curl_multi_poll) \
    X(curl_multi_info_read) X(curl_multi_remove_handle) X(curl_multi_cleanup) X(curl_easy_getinfo)
/* clang-format on */
LIBRARY_DEFINE(curl, "libcurl.so.4", CURL_FUNCTIONS)

static size_t read_text(char *out, size_t size, size_t count, void *context)
{
    Slice *rest = context;
    size_t bytes = MIN(size * count, rest->length);
    memcpy(out, rest->data, bytes);
    *rest = (Slice){rest->data + bytes, rest->length - bytes};
    return bytes;
}

static void set_server(CURL *easy, const Settings *settings)
{
    const char *host = *settings->mail.host ? settings->mail.host : "localhost";
    g_autofree char *url = g_strconcat(strstr(host, "://") ? "" : "smtp://", host, NULL);
    const char *ca_file = *settings->mail.ca_file ? settings->mail.ca_file : g_getenv("SSL_CERT_FILE");
    long tls = *settings->mail.username ? CURLUSESSL_ALL : CURLUSESSL_TRY;
    curl.curl_easy_setopt(easy, CURLOPT_URL, url);
    curl.curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "smtp,smtps");
    curl.curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl.curl_easy_setopt(easy, CURLOPT_USE_SSL, settings->mail.starttls ? tls : (long)CURLUSESSL_NONE);
    if (ca_file)
        curl.curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
    if (*settings->mail.username) {
        curl.curl_easy_setopt(easy, CURLOPT_USERNAME, settings->mail.username);
        curl.curl_easy_setopt(easy, CURLOPT_PASSWORD, settings->mail.password);
    }
    curl.curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl.curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl.curl_easy_setopt(easy, CURLOPT_TIMEOUT, (long)SEND_TIMEOUT_S);
}

static int note_socket(void *sockets, curl_socket_t socket, G_GNUC_UNUSED curlsocktype purpose)
{
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    g_array_append_val((GArray *)sockets, copy);
    return CURL_SOCKOPT_OK;
}

static bool is_late(const CuboidfsStore *store, CURL *easy, int64_t started_us)
{
    long reply = 0;
    int64_t stopping_us = store->stopping_since_us;
    curl.curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply);
    return stopping_us &&
           g_get_monotonic_time() > MAX(stopping_us, started_us) + (reply ? ANSWERING_GRACE_US : SILENT_GRACE_US);
}

static CURLcode transfer(const CuboidfsStore *store, CURL *easy)
{
    g_autoptr(GArray) sockets = g_array_new(false, false, sizeof(int));
    curl.curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, note_socket);
    curl.curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, sockets);
    CURLM *multi = curl.curl_multi_init();
    int64_t started_us = g_get_monotonic_time();
    int running = 0;
    curl.curl_multi_add_handle(multi, easy);
    while (curl.curl_multi_perform(multi, &running) == CURLM_OK && running && !is_late(store, easy, started_us))
        curl.curl_multi_poll(multi, NULL, 0, POLL_MS, NULL);
    for (unsigned i = 0; i < sockets->len; i++) {
        /* Or else libcurl would wait for the reply to its QUIT. */
        shutdown(g_array_index(sockets, int, i), SHUT_RD);
        close(g_array_index(sockets, int, i));
    }
    const CURLMsg *ending = curl.curl_multi_info_read(multi, &running);
    CURLcode code = ending ? ending->data.result : CURLE_OPERATION_TIMEDOUT;
    curl.curl_multi_remove_handle(multi, easy);
    curl.curl_multi_cleanup(multi);
    return code;
}

bool smtp_send(const CuboidfsStore *store, const Settings *settings, const Letter *letter, Error *error)
{
    if (!library_load(&curl_library, error))
        return false;
    CURL *easy = curl.curl_easy_init();
    struct curl_slist *recipients = NULL;
    for (const char *const *recipient = letter->recipients; *recipient; recipient++)
        recipients = curl.curl_slist_append(recipients, *recipient);
    char cause[CURL_ERROR_SIZE] = "";
    Slice rest = letter->text;
    set_server(easy, settings);
    curl.curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, cause);
    curl.curl_easy_setopt(easy, CURLOPT_MAIL_FROM, letter->sender);
    curl.curl_easy_setopt(easy, CURLOPT_MAIL_RCPT, recipients);
    curl.curl_easy_setopt(easy, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L);
    curl.curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl.curl_easy_setopt(easy, CURLOPT_READFUNCTION, read_text);
    curl.curl_easy_setopt(easy, CURLOPT_READDATA, &rest);
    CURLcode code = transfer(store, easy);
    curl.curl_easy_cleanup(easy);
    curl.curl_slist_free_all(recipients);
    if (code == CURLE_OK)
        return true;
    error_set(error, ERROR_SYSTEM, "the mail was not sent: %s", *cause ? cause : curl.curl_easy_strerror(code));
    error_hint(error, "check mail.host, the login, mail.starttls and mail.ca_file");
    return error_place(error, "config.ini", 0);
}

#else

bool smtp_send(G_GNUC_UNUSED const CuboidfsStore *store, G_GNUC_UNUSED const Settings *settings,
               G_GNUC_UNUSED const Letter *letter, Error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "the mail was not sent: cuboidfs was compiled without libcurl");
    return error_hint(error, "install libcurl4-openssl-dev and compile it again");
}

#endif
