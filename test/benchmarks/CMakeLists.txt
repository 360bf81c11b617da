cling_add_pytest(benchmarks)
cling_add_workloads(pool)
