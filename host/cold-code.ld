/* Gathers the code that a usual run never enters. The kernel maps a program in large pieces, so code
   that lies between used functions costs memory and page faults as if it were used. */
SECTIONS {
  .text.cold : {
    /* Compiling plugins. */
    *(.text.*cranelift* .text.*regalloc2* .text.*wasmparser* .text.*wasm_encoder* .text.*pulley* .text.*rayon*)
    *(.text.*wasmtime_environ*translate* .text.*wasmtime_environ*fact* .text.*wasmtime_environ*compile*)
    *(.text.*wasmtime_environ*module_environ* .text.*wasmtime_environ*types_builder* .text.*wasmtime_environ*dfg*)
    *(.text.*wasmtime*compile* .text.*object*write* .text.*gimli* .text.*addr2line* .text.*demangle*)
    /* Schemas, patterns and searches. */
    *(.text.*jsonschema* .text.*referencing* .text.*fraction* .text.*num_bigint* .text.*fluent_uri*)
    *(.text.*regex* .text.*aho_corasick* .text.*globset* .text.*grep_* .text._ZN6ignore* .text.*encoding_rs*)
    /* MCP, TLS and tool plugins. */
    *(.text.*rmcp* .text.*tools*mcp* .text.*serde*private*content*)
    *(.text.*rustls* .text.*webpki* .text._ZN4ring*)
    *(.text.*wasmtime_wasi_http*)
    /* Skills, and the commands that are not profiles. */
    *(.text.*saphyr* .text.*granit* .text.*annotate_snippets*)
    *(.text.*clap_complete* .text.*toml_edit* .text.*toml*3ser* .text.*toml..ser* .text.*indicatif*)
    *(.text.*3cli6plugin* .text.*3cli6doctor* .text.*3cli8sessions*)
  }
} INSERT AFTER .text;
