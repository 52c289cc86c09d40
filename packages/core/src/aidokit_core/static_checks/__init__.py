"""The conformance checks that start no process. The installer and the full harness run them."""
