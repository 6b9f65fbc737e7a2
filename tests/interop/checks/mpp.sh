# shellcheck shell=bash
# The mppx client pays for a call. Stand-ins play Stripe and the model.

# shellcheck source=../lib/mpp.sh
source "$INTEROP/lib/mpp.sh"

mppx_pays_for_a_call() {
    need_commands python3
    need_mppx "$SCRATCH"
    local key
    start_background model python3 "$INTEROP/python/stand_in_model.py"
    start_background stripe node stand-in-stripe.mjs
    wait_until 20 grep -q /v1 model.log
    wait_until 20 grep -q http: stripe.log
    key=$(gemotd admin create-api-key --email payer --credits 0)
    start_gemotd GEMOT_METERING=1 GEMOT_API_SECRET=secret GEMOT_MODEL=stand-in GEMOT_LLM_URL="$(head -1 model.log)" \
        STRIPE_SECRET_KEY=sk_test_1 STRIPE_PROFILE_ID=profile_test STRIPE_API_BASE="$(head -1 stripe.log)"

    isolated node pay.mjs "$GEMOTD_URL/mcp" "$key" >result.log
    expect_equal receipt "$(jq -r .receipt.reference result.log)" pi_1
    expect_equal answer "$(jq -r '.structuredContent.results[0].text' result.log)" "VERDICT: APPROVE"
    expect_equal charges "$(grep -c '^/v1/payment_intents amount=50&.*token=spt_50&' stripe.log)" 1
    stop_gemotd
}

check mpp mppx_pays_for_a_call
