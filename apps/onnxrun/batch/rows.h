// A line on standard output for each item of a batch.
#pragma once

#include <memory>

#include "batch/items.h"
#include "toolkit/measure/summary.h"

namespace onnxrun::cli {

class RowPrinter {
 public:
  virtual ~RowPrinter() = default;

  virtual void print_row(const Item& item, const Findings& findings) = 0;
  virtual void finish() {}
};

std::unique_ptr<RowPrinter> text_rows(bool all_values);
std::unique_ptr<RowPrinter> json_rows();

// Unless `answer_at_once`, failures wait for the first success, whose shapes help to choose the columns.
std::unique_ptr<RowPrinter> csv_rows(const ModelInfo& model, const FindingOptions& options, bool has_parts,
                                     bool answer_at_once);

}  // namespace onnxrun::cli
