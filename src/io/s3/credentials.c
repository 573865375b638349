/* The order of the credential sources, and those that hold fixed keys. */
#include "io/s3/credentials.h"

enum { ROLE_CHAIN_LIMIT = 8 };

static bool found(const floe_s3_search *search) { return *search->keys->id; }

/* Names the source in the keys, or in the failure. */
static floe_status name_source(const floe_s3_search *search, const char *source, floe_status s,
                               floe_error *err) {
    if (s) {
        /* A missing token file must not pass for a missing object. */
        s = s == FLOE_IO || s == FLOE_NO_MEMORY ? s : FLOE_DENIED;
        return floe_wrap(err, s, "cannot get credentials from %s", source);
    }
    if (found(search)) search->keys->http.source = source;
    return FLOE_OK;
}

/* Lookups ignore case, so these names serve for the variables too. */
static floe_status fixed_keys(const floe_s3_search *search, floe_s3_origin origin, const char *section,
                              const char *source, floe_error *err) {
    const char *id = floe_s3_lookup(search->settings, origin, section, "aws_access_key_id");
    const char *secret = floe_s3_lookup(search->settings, origin, section, "aws_secret_access_key");
    const char *token = floe_s3_lookup(search->settings, origin, section, "aws_session_token");
    if (found(search) || (!id && !secret)) return FLOE_OK;
    floe_status s = floe_s3_keys_set(search->keys, floe_view_of(id), floe_view_of(secret),
                                     floe_view_of(token), floe_view_of(""), err);
    return name_source(search, source, s, err);
}

static floe_status from_environment(const floe_s3_search *search, floe_error *err) {
    return fixed_keys(search, FLOE_S3_FROM_ENVIRONMENT, "", "the AWS_* variables", err);
}

static floe_status from_container(const floe_s3_search *search, floe_error *err) {
    if (found(search)) return FLOE_OK;
    return name_source(search, "the container's service", floe_s3_keys_from_container(search, err), err);
}

static floe_status from_instance(const floe_s3_search *search, floe_error *err) {
    if (found(search)) return FLOE_OK;
    return name_source(search, "the instance metadata service", floe_s3_keys_from_instance(search, err), err);
}

static floe_status from_role(const floe_s3_search *search, const floe_s3_role *role, floe_error *err) {
    const char *source = role->token_file ? "a web identity" : "an assumed role";
    floe_status s = role->arn ? floe_s3_keys_from_role(search, role, err)
                              : floe_fail(err, FLOE_DENIED, "no role is named; set AWS_ROLE_ARN or role_arn");
    return name_source(search, source, s, err);
}

static floe_s3_role role_of(const floe_s3_settings *settings, const char *profile) {
    return (floe_s3_role){.arn = floe_s3_profile_value(settings, profile, "role_arn"),
                          .session_name = floe_s3_profile_value(settings, profile, "role_session_name"),
                          .external_id = floe_s3_profile_value(settings, profile, "external_id"),
                          .duration_s = floe_s3_profile_value(settings, profile, "duration_seconds"),
                          .token_file = floe_s3_profile_value(settings, profile, "web_identity_token_file")};
}

/* What a profile holds by itself, without assuming a role. */
static floe_status from_plain_profile(const floe_s3_search *search, const char *profile, floe_error *err) {
    FLOE_TRY(fixed_keys(search, FLOE_S3_FROM_CREDENTIALS, profile, "the credentials file", err));
    const char *command = floe_s3_profile_value(search->settings, profile, "credential_process");
    if (!found(search) && command)
        return name_source(search, "credential_process", floe_s3_keys_from_process(search, command, err),
                           err);
    FLOE_TRY(fixed_keys(search, FLOE_S3_FROM_CONFIG, profile, "the config file", err));

    static const char *const sign_ins[] = {"sso_session", "sso_start_url", "login_session"};
    for (size_t i = 0; !found(search) && i < FLOE_COUNT(sign_ins); i++)
        if (floe_s3_profile_value(search->settings, profile, sign_ins[i]))
            return floe_fail(
                err, FLOE_DENIED,
                "the profile %s signs in through the AWS CLI; use another profile, with the line "
                "`credential_process = aws configure export-credentials --profile %s`",
                floe_quote(profile), profile);
    return FLOE_OK;
}

static floe_status from_profile(const floe_s3_search *search, const char *profile, unsigned depth,
                                floe_error *err);

/* The keys with which a profile assumes its role. */
static floe_status from_role_source(const floe_s3_search *search, const char *profile, unsigned depth,
                                    floe_error *err) {
    const char *parent = floe_s3_profile_value(search->settings, profile, "source_profile");
    const char *kind =
        floe_s3_either(floe_s3_profile_value(search->settings, profile, "credential_source"), "");
    if (parent && floe_s3_profile_value(search->settings, parent, "aws_access_key_id"))
        return from_plain_profile(search, parent, err);
    if (parent) return from_profile(search, parent, depth + 1, err);
    if (!strcmp(kind, "Environment")) return from_environment(search, err);
    if (!strcmp(kind, "EcsContainer")) return from_container(search, err);
    return strcmp(kind, "Ec2InstanceMetadata") ? FLOE_OK : from_instance(search, err);
}

static floe_status from_profile(const floe_s3_search *search, const char *profile, unsigned depth,
                                floe_error *err) {
    floe_s3_role role = role_of(search->settings, profile);
    if (role.token_file) return from_role(search, &role, err);
    if (!role.arn) return from_plain_profile(search, profile, err);
    if (depth == ROLE_CHAIN_LIMIT)
        return floe_fail(err, FLOE_DENIED, "the source_profile of %s leads in a circle, or past %d profiles",
                         floe_quote(profile), ROLE_CHAIN_LIMIT);
    if (floe_s3_profile_value(search->settings, profile, "mfa_serial"))
        return floe_fail(err, FLOE_DENIED, "the profile %s asks for an MFA code; use a credential_process",
                         floe_quote(profile));
    FLOE_TRY(from_role_source(search, profile, depth, err));
    if (!found(search))
        return floe_fail(
            err, FLOE_DENIED,
            "the profile %s has a role_arn, but no source_profile or credential_source with keys",
            floe_quote(profile));
    return from_role(search, &role, err);
}

static floe_status from_any_source(const floe_s3_search *search, floe_error *err) {
    const floe_s3_settings *settings = search->settings;
    const char *profile = floe_s3_profile_name(settings);
    /* A profile that the caller names outranks the variables. One that AWS_PROFILE names does not. */
    bool use_variables = !floe_s3_option(settings, "profile");
    FLOE_TRY(fixed_keys(search, FLOE_S3_FROM_OPTIONS, "", "the storage options", err));
    if (use_variables) FLOE_TRY(from_environment(search, err));
    if (found(search)) return FLOE_OK;

    floe_s3_role own = role_of(settings, profile);
    floe_s3_role web = {.arn = floe_s3_setting(settings, "AWS_ROLE_ARN", "role_arn"),
                        .session_name =
                            floe_s3_setting(settings, "AWS_ROLE_SESSION_NAME", "role_session_name"),
                        .token_file = floe_s3_variable(settings, "AWS_WEB_IDENTITY_TOKEN_FILE")};
    if (use_variables && web.token_file && (!own.arn || own.token_file)) return from_role(search, &web, err);
    FLOE_TRY(from_profile(search, profile, 0, err));
    FLOE_TRY(from_container(search, err));
    return from_instance(search, err);
}

floe_status floe_s3_find_keys(const floe_s3_config *config, const atomic_bool *stop, floe_s3_keys *out,
                              floe_error *err) {
    if (floe_s3_option(&config->settings, "anonymous")) return FLOE_OK;
    /* Another program may have put new keys in the files. */
    floe_s3_settings settings = {0};
    floe_status s = floe_s3_settings_reload(&settings, &config->settings, err);
    if (!s) s = from_any_source(&(floe_s3_search){&settings, config, stop, out}, err);
    floe_s3_settings_release(&settings);
    return s;
}
