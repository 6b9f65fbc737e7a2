# shellcheck shell=bash
# Stripe's library signs the webhook of a purchase, and the buyer gets a key with its credits.

stripe_webhook() {
    local script=$INTEROP/python/pay_by_card.py secret=whsec_interop event signature key
    local fetch=(isolated curl --silent --show-error --fail)
    need_python "$INTEROP/python/stripe.txt"
    start_background stripe "$PYTHON" "$script" serve
    wait_until 20 grep -q '^http' stripe.log
    start_gemotd GEMOT_METERING=1 GEMOT_API_SECRET=interop-secret STRIPE_SECRET_KEY=sk_test_interop \
        STRIPE_WEBHOOK_SECRET="$secret" STRIPE_API_BASE="$(grep '^http' stripe.log)"
    "${fetch[@]}" "$GEMOTD_URL/checkout?pack=Starter"
    event=$(jq --null-input '{id: "evt_1", object: "event", type: "checkout.session.completed",
        data: {object: {id: "cs_1", payment_status: "paid", amount_total: 500, currency: "usd"}}}')
    signature=$(isolated "$PYTHON" "$script" sign "$secret" "$event")
    "${fetch[@]}" --header "Stripe-Signature: $signature" --json "$event" "$GEMOTD_URL/webhook/stripe"
    key=$("${fetch[@]}" "$GEMOTD_URL/checkout/success?session_id=cs_1" | grep -o 'gmt_[0-9a-f]*')
    expect_equal credits "$("${fetch[@]}" --oauth2-bearer "$key" "$GEMOTD_URL/balance" | jq .credits_remaining)" 1000
    stop_gemotd
}

check stripe-webhook stripe_webhook
