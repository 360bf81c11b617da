"""Each program in programs/ prints a result that follows from its input alone."""


def test_php_with_its_own_allocator_off_uses_extensions_opened_with_deepbind(host):
    host.environment["USE_ZEND_ALLOC"] = "0"
    extensions = [f"-dextension={name}" for name in ("ctype", "iconv", "tokenizer")]
    assert host.evaluate("php", "-n", *extensions, "tokens.php") == f"{sum(range(3000))} 3000"


def test_node_runs_workers_and_catches_a_webassembly_fault(host):
    assert host.evaluate("node", "workers.js") == f"{2 * sum(range(20000))} RuntimeError"


def test_java_compiles_runs_threads_and_catches_null_pointer_faults(host):
    result = host.evaluate("java", "-Xmx128m", "-XX:-UsePerfData", "Threads.java")
    assert result == f"{4 * sum(range(500))} 20"
