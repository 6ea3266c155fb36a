"""The variables of a session's environment that say how to reach the network."""

PROXY_VARIABLES = tuple(
    spell(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for spell in (str.lower, str.upper)
)
CA_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
NETWORK_VARIABLES = (*PROXY_VARIABLES, *CA_FILE_VARIABLES, "SSL_CERT_DIR")
