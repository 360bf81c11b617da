# Exhaustion keeps its dangling pointers, so their addresses rightly never come back.
cling_add_cases(quarantine OPTIONS mode=quarantine GROUPS contract process misuse threads
                EXCLUDE exhaustion_recovers_*)
