/* The driver for the host's CPUs. */
#pragma once

#include "base/flags.h"
#include "devices/device.h"

/* Fills devices[0 .. cpu_device_count) in order. */
kiln_status cpu_open(const flags *settings, device **devices, kiln_error *err);
