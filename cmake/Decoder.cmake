# Builds a private copy of the Zydis decoder, as the target ${CLING_DECODER} and the file
# ${CLING_DECODER_ARCHIVE}. Distributions have Zydis only as a shared library, which every process
# would have to load and relocate.
#
# Its makers' Rust crate holds the C source, with that of Zycore. Cargo only downloads it.

# Only x86-64 needs a library to decode it.
set(CLING_DECODER "")
set(CLING_DECODER_ARCHIVE "")
if(NOT CLING_PROCESSOR STREQUAL x86_64)
  return()
endif()
set(CLING_DECODER cling_decoder)
set(CLING_DECODER_ARCHIVE $<TARGET_FILE:cling_decoder>)

set(CLING_ZYDIS_SOURCE "" CACHE PATH
    "The source of Zydis 4.1, with Zycore in dependencies/zycore; fetched if this is empty")

# cling_fetch_zydis(VARIABLE) unpacks the crate in the build tree, and gives its folder of C source.
function(cling_fetch_zydis result)
  set(version 4.1.1)
  set(checksum 0395dcbec9d43ff14811624d4876db7a4a51d1ed73ce3f9e89d14a7e4eeb9ae1)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/zydis)
  set(${result} ${folder}/zydis-${version}/zydis-c PARENT_SCOPE)
  if(EXISTS ${folder}/${checksum})
    return()
  endif()

  set(cargo_home "$ENV{CARGO_HOME}")
  if(NOT cargo_home)
    set(cargo_home "$ENV{HOME}/.cargo")
  endif()
  set(pattern ${cargo_home}/registry/cache/*/zydis-${version}.crate)
  file(GLOB crates ${pattern})
  if(NOT crates)
    file(WRITE ${folder}/Cargo.toml
         "[workspace]\n[package]\nname = 'fetch'\nversion = '0.0.0'\n[lib]\npath = 'none.rs'\n"
         "[dependencies]\nzydis = { version = '=${version}', default-features = false }\n")
    # Without these two, a Cargo before 1.70 clones the registry's whole index.
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true
              CARGO_HOME=${cargo_home} cargo fetch
      WORKING_DIRECTORY ${folder} ERROR_VARIABLE complaint)
    file(GLOB crates ${pattern})
  endif()
  if(NOT crates)
    message(FATAL_ERROR "Cling needs the source of Zydis, and `cargo fetch` did not get it. Run "
                        "tools/install-dependencies build, or set CLING_ZYDIS_SOURCE.\n${complaint}")
  endif()

  list(GET crates 0 crate)
  file(SHA256 ${crate} found)
  if(NOT found STREQUAL checksum)
    message(FATAL_ERROR "${crate} has the wrong checksum. Delete it, or set CLING_ZYDIS_SOURCE.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${crate} DESTINATION ${folder})
  file(TOUCH ${folder}/${checksum})
endfunction()

set(zydis ${CLING_ZYDIS_SOURCE})
if(NOT zydis)
  cling_fetch_zydis(zydis)
endif()

set(decoder_sources Decoder.c DecoderData.c Register.c SharedData.c)
list(TRANSFORM decoder_sources PREPEND ${zydis}/src/)
add_library(cling_decoder STATIC EXCLUDE_FROM_ALL ${decoder_sources})
target_include_directories(cling_decoder SYSTEM
  PUBLIC ${zydis}/include ${zydis}/dependencies/zycore/include PRIVATE ${zydis}/src)
# Its minimal mode would not do: that gives no operands.
target_compile_definitions(cling_decoder
  PUBLIC ZYDIS_STATIC_BUILD ZYCORE_STATIC_BUILD ZYDIS_DISABLE_KNC PRIVATE NDEBUG)
target_compile_options(cling_decoder PRIVATE
  -w -Os -fno-plt -fno-lto -ffunction-sections -fdata-sections)
set_target_properties(cling_decoder PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF
  UNITY_BUILD OFF ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
