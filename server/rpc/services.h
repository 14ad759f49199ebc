// The gRPC services. Each adds its methods to a port's routes.
#pragma once

#include "server/rpc/call.h"

namespace tenon {

void AddTenonService(Backend& backend, Routes& routes);
void AddOpenInferenceService(Backend& backend, Routes& routes);
void AddHealthService(Routes& routes);
void AddReflectionService(Routes& routes);

}  // namespace tenon
