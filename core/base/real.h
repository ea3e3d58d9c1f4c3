/* Real numbers without libm, which a host need not have. */
#ifndef SNAG_CORE_BASE_REAL_H
#define SNAG_CORE_BASE_REAL_H

#include <stdint.h>

/* The natural logarithm of a positive number, and its inverse. */
double real_log(double number);
double real_exp(double power);

/* A draw from the standard normal distribution, by 64 random bits. It is true to 0.0005. */
double real_normal(uint64_t bits);

#endif
