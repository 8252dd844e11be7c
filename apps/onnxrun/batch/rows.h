// A line on standard output for each item of a batch.
#pragma once

#include <memory>

#include "batch/items.h"
#include "print/summary.h"

namespace onnxrun::cli {

class RowPrinter {
 public:
  virtual ~RowPrinter() = default;

  virtual void print_row(const Item& item, const Summaries& summaries) = 0;
  virtual void finish() {}
};

std::unique_ptr<RowPrinter> text_rows();
std::unique_ptr<RowPrinter> json_rows();

// `top` is the number of classes for --top. Unless `answer_at_once`, failures wait for the first success,
// whose shapes help to choose the columns.
std::unique_ptr<RowPrinter> csv_rows(const Model& model, int64_t top, bool answer_at_once);

}  // namespace onnxrun::cli
