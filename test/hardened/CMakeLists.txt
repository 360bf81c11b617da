# These two touch big objects after they are freed, which this mode reports.
cling_add_cases(hardened OPTIONS mode=hardened GROUPS contract process isolation misuse
                EXCLUDE scribbling_* freed_bytes_*)
cling_add_workloads(hardened OPTIONS mode=hardened)
