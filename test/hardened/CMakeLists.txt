# These two touch big objects after they are freed, which this mode reports.
cling_add_cases(hardened OPTIONS mode=hardened
                GROUPS contract process load isolation misuse threads sandbox
                EXCLUDE scribbling_* freed_bytes_*)
cling_add_workloads(hardened OPTIONS mode=hardened)
cling_add_services(hardened OPTIONS mode=hardened)
