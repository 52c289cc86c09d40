"""Record what changed in the work tree, and derive who changed it.

Opening     access, lookup, location, allocation
Recording   recorder, checkpoint, store_index, borrowing, excludes, directories, baseline;
            private_recording, private_listing and private_files for ignored and outside files;
            git_state, git_refs, git_operations and git_versions for what git did
Storage     models, log_file, object_store, git_objects, packs
Reading     attribution, history, turns, versions, revert, diff, patch, integrity;
            authorship and edit_index for what an agent may discard
Deleting    pruning, retention, purge, compaction
Importing   legacy_import and legacy_format for aidokit 0.1.1; ledger_migration for 0.1.0
"""
