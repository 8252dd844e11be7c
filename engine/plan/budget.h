// Fits a plan into the memory that the session's account has left.
#pragma once

#include "plan/plan.h"

namespace onnxrun {

// The size of a band of rows, unless the memory limit asks for less.
inline constexpr size_t kUsualBandBytes = size_t{12} << 20;

class Budget {
 public:
  // `account` must be the calling thread's whenever this is used.
  Budget(const Account& account, const BlockPool& pool, size_t band_bytes)
      : account_(account), pool_(pool), band_bytes_(band_bytes) {}

  // What the account would hold during a run of the plan.
  size_t need(const Plan& plan) const;
  bool allows(const Plan& plan) const { return account_.allows(need(plan)); }

  // Whether the value is so large that the steps around it should run in bands.
  bool is_large(const Value& value) const;

  struct Fitted {
    Plan plan;
    bool may_have_bands;  // and so suits these sizes alone
  };
  // Makes the bands finer until the plan fits, or else refuses.
  Fitted fit(const Graph& graph, Host& host) const;

 private:
  size_t held() const;

  const Account& account_;
  const BlockPool& pool_;
  size_t band_bytes_;
};

}  // namespace onnxrun
