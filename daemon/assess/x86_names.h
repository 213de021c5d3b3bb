/* Joins the subjects and builds of the x86 rules to the protections and build options of the flaw files. */
#pragma once

#include "assess/names.h"
#include "assess/x86.h"
#include "machine/build_options.h"

/* SUBJECT_COUNT if the rules do not know the protection. */
Subject x86_subject_of_protection(const Protection *protection);

/* How this configuration differs from the usual one. An option that only `earlier` has, which may be NULL,
 * was taken away together with its code. */
uint64_t x86_build_of(const Knowledge *knowledge, const BuildOptions *options, const BuildOptions *earlier);

/* For a Kconfig name without "CONFIG_", as the flaw files have it. */
bool x86_knows_build_option(const char *name);

/* The option whose lack that build stands for, or NULL. */
const BuildRule *x86_lacked_option(const Knowledge *knowledge, Build build);
