// Handlers that between them use what XLA's foreign function interface offers.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using In = ffi::Buffer<ffi::F32>;
using Out = ffi::ResultBuffer<ffi::F32>;

static ffi::Error Polynomial(In x, Out y, ffi::Span<const float> factors, int8_t sign,
                             std::string_view label, ffi::Dictionary more) {
  if (label != "go") return ffi::Error::InvalidArgument("the label is " + std::string(label));
  for (size_t i = 0; i < x.element_count(); ++i) {
    float sum = 0;
    for (float factor : factors) sum = sum * x.typed_data()[i] + factor;
    y->typed_data()[i] = sign * sum + *more.get<double>("offset");
  }
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(polynomial, Polynomial,
                              ffi::Ffi::Bind().Arg<In>().Ret<In>()
                                  .Attr<ffi::Span<const float>>("factors").Attr<int8_t>("sign")
                                  .Attr<std::string_view>("label").Attr<ffi::Dictionary>("more"));

// Finishes on another thread, in memory that it has asked for.
static ffi::Future Later(ffi::ThreadPool pool, ffi::ScratchAllocator scratch, In x, Out y) {
  ffi::Promise promise;
  ffi::Future future(promise);
  auto* room = static_cast<float*>(*scratch.Allocate(sizeof(float), 64));
  *room = reinterpret_cast<uintptr_t>(room) % 64;
  pool.Schedule([promise, x, y, offset = *room]() mutable {
    *y->typed_data() = 2 * *x.typed_data() + offset;
    *x.typed_data() < 0 ? promise.SetError(ffi::Error::Internal("negative")) : promise.SetAvailable();
  });
  return future;
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(later, Later,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Ctx<ffi::ScratchAllocator>()
                                  .Arg<In>().Ret<In>());

extern "C" { int live_counters; }

struct Counter {
  static ffi::TypeId id;
  explicit Counter(float start) : count(start) { ++live_counters; }
  ~Counter() { --live_counters; }
  float count;
};

ffi::TypeId Counter::id = {};
static ffi::TypeInfo info = ffi::MakeTypeInfo<Counter>();
extern "C" void* counter_id() { return &Counter::id; }
extern "C" void* counter_info() { return &info; }

static ffi::ErrorOr<std::unique_ptr<Counter>> Start(float start) {
  return std::make_unique<Counter>(start);
}

static ffi::Error Count(Counter* counter, Out y) {
  *y->typed_data() = counter->count++;
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(start, Start, ffi::Ffi::BindInstantiate().Attr<float>("start"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(count, Count, ffi::Ffi::Bind().Ctx<ffi::State<Counter>>().Ret<In>());

// The older convention.
extern "C" void difference(float* out, const float** in) { *out = *in[0] - *in[1]; }
