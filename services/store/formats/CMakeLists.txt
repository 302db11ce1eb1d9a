
likeness_library(likeness_formats
  SOURCES export.cc features.cc files.cc generator_mark.cc grid.cc import.cc labels.cc latents.cc
          model.cc rdm_layout.cc rdms.cc stimuli.cc table.cc
          arrays/child_parser.cc arrays/npy.cc arrays/rsatoolbox.cc arrays/rsatoolbox_export.cc
          arrays/array_table.cc arrays/splicer.cc arrays/tensor.cc arrays/variables.cc
          arrays/matlab_export.cc arrays/matlab_import.cc arrays/matlab_layout.cc
          arrays/child_process.cc arrays/stack.cc arrays/torch_file.cc
          text/cells.cc text/columns.cc text/decoding.cc text/feature_rows.cc text/pair_names.cc
          text/rdm_long.cc text/rdm_matrix.cc text/sheet.cc text/sheet_export.cc
          text/summary_rows.cc text/tables.cc text/texts.cc text/workbook.cc text/xlsx_export.cc
  DEPS likeness_api likeness_data likeness_models likeness_names likeness_pickles
       absl::cleanup absl::flat_hash_map absl::flat_hash_set)
add_subdirectory(arrangements)
add_subdirectory(eeg)

# matio's pkg-config file asks for one that HDF5 does not ship.
foreach(library matio hdf5 zip z expat)
  find_library(${library}_LIBRARY ${library} REQUIRED)
  list(APPEND parser_libraries ${${library}_LIBRARY})
endforeach()
likeness_program(likeness-parse
  SOURCES parser/archive.cc parser/eeglab.cc parser/hdf5.cc parser/hdf5_writer.cc parser/main.cc
          parser/matlab.cc parser/matlab_variable.cc parser/matlab_writer.cc
          parser/xlsx.cc parser/xlsx_values.cc
  DEPS absl::str_format absl::strings absl::time ${parser_libraries})
add_dependencies(likeness_formats likeness-parse)

pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
target_link_libraries(likeness_formats PRIVATE PkgConfig::glib ${z_LIBRARY} ${zip_LIBRARY})
