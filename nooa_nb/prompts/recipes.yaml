# Common things to do with a table. A small model is shown the first recipe that fits its task.
# `when` is a pattern in the task, and `has` lists the slots that the task must have filled.
# A recipe with no code stops the search. models/local/drafts.py fills the slots:
#   T, U     tables               ROWS   T under the task's conditions    IF  those conditions
#   A, B     two groups of rows that it compares, by the column PAIRED
#   X, Y     columns of numbers   FIRST, SECOND  columns of any kind      COUNTED  X after "how many"
#   KEY      the column to group or answer by; GROUPS, if it has few values; ASKED, to look up
#   SUMMARY  mean, sum...         END    max or min (NEND: nlargest)      N   a number
#   DATES    a column of dates    UNIT   year, month or hour              STATISTIC  or pvalue
#   EACH     KEY after "by" or "each"     SEVERAL  there are two conditions or more
#   UNCLEAR  the conditions can be read in two ways
# omissions.py then withholds a draft that leaves out part of the task.

- {has: UNCLEAR}

# Changes and plots
- {when: '^(drop|remove|delete).*columns? (with|that|where|which)'}
- {when: '^(drop|remove|delete).*duplicate', has: FIRST}
- {when: '^(drop|remove|delete).*\b(in|of|from) (the )?\S+ column'}
- {when: '^(keep|filter).*\bcolumns\b'}
- {when: '^(drop|remove|delete) (the )?\S+ and \S+ columns\W*$', has: SECOND, code: "T = T.drop(columns=[FIRST, SECOND])"}
- {when: '^(join|merge)(?!.*\b(left|right|outer|keep))[^?]*$', code: "T.merge(U, on=FIRST)"}
- {when: '^(drop|remove|delete).*duplicate', code: "T = T.drop_duplicates()"}
- {when: '^(drop|remove|delete)(.* any| the| all)? (missing|nan|null)', lacks: FIRST, code: "T = T.dropna()"}
- {when: '^(drop|remove|delete).*(missing|nan\b|null|no |without)', code: "T = T.dropna(subset=[FIRST])"}
- {when: '^(drop|remove|delete) (the )?(\S+ ){0,2}columns?', code: "T = T.drop(columns=[FIRST])"}
- {when: '^(drop|remove|delete|filter.* out\b)', has: IF, code: "T = T[~(IF)]"}
- {when: '^keep', has: IF, code: "T = ROWS"}
- {when: '^filter[^?]*$', has: IF, lacks: SUMMARY END, code: "ROWS"}
- {when: '^sort.*descending', code: "T = T.sort_values(FIRST, ascending=False)"}
- {when: '^sort', code: "T = T.sort_values(FIRST)"}
- {when: '^(convert|parse|turn|change).*date', code: "T[FIRST] = pd.to_datetime(T[FIRST])"}
- {when: 'histogram|plot the distribution', code: "ROWS[X].plot.hist()"}
- {when: 'scatter|plot.*(against|versus|vs)', code: "ROWS.plot.scatter(x=Y, y=X)"}
- {when: 'box.?plot', code: "ROWS.boxplot(column=X, by=KEY)"}
- {when: '\b(plot|chart|draw)\b', has: DATES UNIT, code: "T.groupby(DATES.dt.UNIT)[X].SUMMARY().plot.bar()"}
- {when: '(plot|chart|draw).*over time', has: DATES, code: "T.set_index(DATES)[X].plot()"}
- {when: '\b(plot|chart|draw)\b', has: KEY X, code: "ROWS.groupby(KEY)[X].SUMMARY().plot.bar()"}
- {when: '\b(plot|chart|draw)\b', has: KEY, code: "ROWS[KEY].value_counts().plot.bar()"}
- {when: '^(add|create|make|rename|fill|replace|convert|set|change|round|plot|fit|train|drop|remove|keep|write|save)\b[^?]*$'}
- {when: '\b(join|merge)'}

# Statistics
- {when: '\bpaired', code: "stats.ttest_rel(ROWS[X], ROWS[Y], nan_policy='omit').STATISTIC"}
- {when: 'one.sample', code: "stats.ttest_1samp(ROWS[X].dropna(), N).STATISTIC"}
- {when: 'welch|unequal var', has: A, code: "stats.ttest_ind(A[X].dropna(), B[X].dropna(), equal_var=False).STATISTIC"}
- {when: '\bt.(test|stat)', has: A, code: "stats.ttest_ind(A[X].dropna(), B[X].dropna()).STATISTIC"}
- {when: 'whitney', has: A, code: "stats.mannwhitneyu(A[X].dropna(), B[X].dropna()).STATISTIC"}
- {when: 'anova|\bf.stat', code: "stats.f_oneway(*[x.dropna() for _, x in T.groupby(KEY)[X]]).STATISTIC"}
- {when: 'chi.?(2|sq)', code: "stats.chi2_contingency(pd.crosstab(T[FIRST], T[SECOND])).STATISTIC"}
- {when: 'shapiro|normality', code: "stats.shapiro(ROWS[X].dropna()).STATISTIC"}
- {when: '\br.?(2|²|squared)', code: "ROWS[X].corr(ROWS[Y]) ** 2"}
- {when: '\w to predict|effect of'}
- {when: 'intercept', code: "stats.linregress(x=ROWS[Y], y=ROWS[X], nan_policy='omit').intercept"}
- {when: 'slope', code: "stats.linregress(x=ROWS[Y], y=ROWS[X], nan_policy='omit').slope"}
- {when: '(which|what) .*(column|feature|variable).*negative.*correlat', code: "T.corr(numeric_only=True)[X].idxmin()"}
- {when: '(which|what) .*(column|feature|variable).*positive.*correlat', code: "T.corr(numeric_only=True)[X].drop(X).idxmax()"}
- {when: '(which|what) .*(column|feature|variable).*correlat', code: "T.corr(numeric_only=True)[X].drop(X).abs().idxEND()"}
- {when: 'spearman|rank correl', code: "ROWS[X].corr(ROWS[Y], method='spearman')"}
- {when: 'correlat', code: "ROWS[X].corr(ROWS[Y])"}
- {when: 'covariance', code: "ROWS[X].cov(ROWS[Y])"}
- {when: 'above.*(quartile|iqr)', code: "q1, q3 = T[X].quantile([0.25, 0.75])\n(T[X] > q3 + 1.5 * (q3 - q1)).sum()"}
- {when: 'deviations? above', code: "(T[X] > T[X].mean() + N * T[X].std()).sum()"}
- {when: 'deviations? below', code: "(T[X] < T[X].mean() - N * T[X].std()).sum()"}
- {when: 'deviations? (from|away)|z.score', code: "((T[X] - T[X].mean()).abs() > N * T[X].std()).sum()"}
- {when: 'outlier', code: "q1, q3 = T[X].quantile([0.25, 0.75])\n(~T[X].dropna().between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))).sum()"}
- {when: 'iqr|interquartile', code: "ROWS[X].quantile(0.75) - ROWS[X].quantile(0.25)"}
- {when: 'percentile', code: "ROWS[X].quantile(N / 100)"}
- {when: '\brange\b', has: X, code: "ROWS[X].max() - ROWS[X].min()"}

# Comparisons and shares
- {when: '(increase|rise|gain|change|jump).*(next|previous|consecutive)', code: "ROWS[X].diff().END()"}
- {when: '(decrease|drop|fall).*(next|previous|consecutive)', code: "-ROWS[X].diff().min()"}
- {when: '(mean|average) ratio', has: Y, code: "(ROWS[X] / ROWS[Y]).mean()"}
- {when: '(mean|average) (difference|gap)', has: Y, code: "(ROWS[X] - ROWS[Y]).mean()"}
- {when: 'est (difference|gap)', has: Y, code: "(ROWS[X] - ROWS[Y]).END()"}
- {when: 'ratio|times (as|more)', has: A SUMMARY, code: "A[X].SUMMARY() / B[X].SUMMARY()"}
- {when: '(ris|rose|grow|grew|increas|chang).* from|how (much|many) (\w+ )?(fewer|less|lower)', has: A, code: "B[X].SUMMARY() - A[X].SUMMARY()"}
- {when: 'how (much|many) (\w+ )?(more|\w+er)\b|by how|difference|compared', has: A SUMMARY, code: "A[X].SUMMARY() - B[X].SUMMARY()"}
- {when: 'how (much|many) (\w+ )?(more|\w+er)\b|by how|difference|compared', has: A X, code: "A[X].sum() - B[X].sum()"}
- {when: 'how many more|difference', has: A, code: "len(A) - len(B)"}
- {when: '(fraction|share|proportion) of (all|the total|total)', has: IF X, code: "ROWS[X].sum() / T[X].sum()"}
- {when: 'percent\w* of (all|the total|total)', has: IF X, code: "100 * ROWS[X].sum() / T[X].sum()"}
- {when: 'what percent\w* of', has: IF, lacks: SEVERAL, code: "100 * (IF).mean()"}
- {when: 'what (fraction|share|proportion) of', has: IF, lacks: SEVERAL, code: "(IF).mean()"}
- {when: 'what (percent\w*|fraction|share|proportion) of'}

# Counts
- {when: '(which|what) column.*(missing|null|nan\b)', code: "T.isna().sum().idxEND()"}
- {when: 'how many.*(any|at least 1|have a|has a) missing', code: "T.isna().any(axis=1).sum()"}
- {when: '(how many|number of).*(missing|null|nan\b|have no|has no|lack|without)', has: FIRST, code: "ROWS[FIRST].isna().sum()"}
- {when: 'how many.*duplicate', code: "T.duplicated().sum()"}
- {when: '(how many|number of).*(different|distinct|unique)', code: "ROWS[FIRST].nunique()"}
- {when: 'how many columns', code: "T.shape[1]"}
- {when: '(how many|number of).*\b(by|per|each)\b', has: GROUPS, code: "ROWS[KEY].value_counts()"}
- {when: 'how many.* (an?|whose) (mean|average|median|total)'}
- {when: '^how many', has: COUNTED, code: "ROWS[X].sum()"}
- {when: 'how many', has: IF, lacks: COUNTED, code: "len(ROWS)"}
- {when: '^(?!which|who).*\b(number|amounts?|count) of', has: IF, lacks: COUNTED END, code: "len(ROWS)"}
- {when: '(how many|number of)( \w+){1,3} (are|were|is) (there|listed|in th\w+ \w+)( in( \w+){1,2})?\W*$', code: "len(ROWS)"}
- {when: 'how many'}

# Which one
- {when: '\b(the|top) \d\d? .*(est|most|least)\b', has: SUMMARY Y, code: "ROWS.NEND(N, Y)[X].SUMMARY()"}
- {when: '(the|top|which|first) \d\d? ', has: END GROUPS, code: "ROWS.groupby(KEY)[X].SUMMARY().NEND(N).index.tolist()"}
- {when: '(the|top|which|first) \d\d? ', has: END, code: "ROWS.NEND(N, X)[KEY].tolist()"}
- {when: '\b(after|next|follow\w*|below)\b(?! \d)', has: IF, lacks: SUMMARY END, code: "T[KEY].shift(-1)[IF].iloc[-1]"}
- {when: '\b(before|previous|prior|above)\b(?! \d)', has: IF, lacks: SUMMARY END, code: "T[KEY].shift(1)[IF].iloc[0]"}
- {when: ' or ', has: PAIRED END X, code: "ROWS.groupby(PAIRED)[X].SUMMARY().idxEND()"}
- {when: ' or ', has: PAIRED END, code: "ROWS[PAIRED].value_counts().idxEND()"}
- {when: '(most|least) (common|frequent|often|used)|rarest', code: "ROWS[FIRST].value_counts().idxEND()"}
- {when: '(which|what) (year|month|hour)', has: DATES SUMMARY END, lacks: KEY, code: "ROWS.groupby(DATES.dt.UNIT)[X].SUMMARY().idxEND()"}
- {when: '\b(which|who|what (?!is|was))', has: SUMMARY END KEY, code: "ROWS.groupby(KEY)[X].SUMMARY().idxEND()"}
- {when: '\b(which|who|what (?!is|was)).*(most|fewest|least)\b', has: KEY, lacks: X, code: "ROWS[KEY].value_counts().idxEND()"}
- {when: '\b(which|who)\b.*(most|fewest)\b', has: GROUPS COUNTED, code: "ROWS.groupby(KEY)[X].sum().idxEND()"}
- {when: '\b(which|who|name of|when|what (?!is|was))', has: END, code: "T.loc[ROWS[X].idxEND(), KEY]"}
- {when: '\b(by|per|each|across)\b', has: SUMMARY GROUPS X, lacks: END, code: "ROWS.groupby(KEY)[X].SUMMARY()"}
- {when: '\b(per|each)\b', has: END EACH X, lacks: SUMMARY, code: "ROWS.groupby(KEY)[X].END()"}
- {when: '(per|each|by) (year|month|hour)', has: DATES SUMMARY X, lacks: END, code: "ROWS.groupby(DATES.dt.UNIT)[X].SUMMARY()"}

# One value
- {when: 'of the \w+ with the', has: END Y, code: "T.loc[ROWS[Y].idxEND(), X]"}
- {has: SUMMARY X, lacks: END, code: "ROWS[X].SUMMARY()"}
- {has: END X, lacks: SUMMARY, code: "ROWS[X].END()"}
- {when: '\bfirst\b', lacks: SUMMARY END, code: "ROWS[ASKED].iloc[0]"}
- {when: '\blast\b', lacks: SUMMARY END, code: "ROWS[ASKED].iloc[-1]"}
- {when: '\b(who|what|which|when|where|name)\b', has: IF, lacks: SUMMARY END, code: "ROWS[ASKED].squeeze()"}
