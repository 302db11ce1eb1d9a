// A gRPC server whose methods come from descriptors, so that a new RPC needs no stub. Every call
// passes the one gate (gate.h) before its request is read.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "common/api/commands.h"
#include "likeness/v1/token.pb.h"

namespace likeness {

class Gate;

// One RPC in progress.
class Call {
 public:
  virtual ~Call() = default;
  // A valid project id. The call may touch nothing outside it.
  virtual const std::string& project() const = 0;
  // The token that it showed. Over the socket, that of an admin of every project.
  virtual const v1::Token& caller() const = 0;
  // False at the end of the client's stream.
  virtual absl::StatusOr<bool> Read(Message& request) = 0;
  virtual absl::Status Write(const Message& response) = 0;
  // Writes the last response.
  virtual absl::Status Reply(const Message& response) = 0;
  // The client has left, its deadline has passed, or its token has ended.
  virtual bool abandoned() const = 0;
  // Until the client's deadline; centuries if it has set none.
  virtual std::chrono::nanoseconds time_left() const = 0;
  // Files the call in the audit log of `project`, as having touched `target`. The gate itself
  // notes the request's name and inputs, under the call's project.
  virtual void Concern(std::string_view project, std::string_view target) = 0;

  absl::Status ReadOnly(Message& request);
};

struct Listeners {
  std::string socket_path;
  std::string tcp_address;  // HOST:PORT, or empty for none.
  // PEM, read again when they change. Without them, only a loopback address is accepted.
  std::string tls_certificate_file;
  std::string tls_key_file;
};

// Handlers run on gRPC's threads, any number at once.
class RpcServer {
 public:
  using Handler = std::function<absl::Status(Call&)>;

  explicit RpcServer(Gate& gate);
  ~RpcServer();

  // Before Start.
  void Add(const MethodDescriptor& method, Handler handler);

  // Takes absl::StatusOr<Response> handle(const Request&, Call&).
  template <typename Request, typename Function>
  void AddUnary(Function handle) {
    AddStreaming<Request>([handle](const Request& request, Call& call) -> absl::Status {
      ASSIGN_OR_RETURN(const auto response, handle(request, call));
      return call.Reply(response);
    });
  }

  // Takes absl::Status handle(const Request&, Call&), which writes the responses.
  template <typename Request, typename Function>
  void AddStreaming(Function handle) {
    Add(MethodTaking(*Request::descriptor()), [handle](Call& call) -> absl::Status {
      Request request;
      RETURN_IF_ERROR(call.ReadOnly(request));
      return handle(request, call);
    });
  }

  // Also serves reflection and health. Returns the TCP port, or 0.
  absl::StatusOr<int> Start(const Listeners& listeners);
  // Gives the calls in progress a moment to end, then ends them with UNAVAILABLE.
  void Shutdown();
  // Zero while a call is in progress.
  std::chrono::steady_clock::duration TimeSinceLastCall() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace likeness
