"""The aidokit adapter for contract-2."""
