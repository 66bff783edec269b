# The English that drafts know, besides the words in draft_rules.yaml.

# These mean nothing by themselves.
linking: >
  a about across all also among an and any are as at be been being both by can could did do does
  during for from get give had has have having he her here his how i in into is it its just me much
  my of on only our out overall please s she show so tell than that the their them there these
  they this those to up us use using want was we were what when where whether which while who whom
  whose will with within would you your over ; , skipgap othertable instead but lparen rparen many

# A draft that leaves one of these out answers another question.
operations: >
  above absolute add after against anova average before below between biggest bin bottom change
  coefficient compare compared confidence consecutive convert correlation count cumulative
  decrease delete deviation difference different distinct divided drop duplicate duplicated each
  earliest empty equal every except excluding fewer fewest fill first fraction gain gap geometric
  greater greatest grow growth half harmonic higher highest increase intercept interval iqr kendall
  larger largest last latest least less log logistic lower lowest max maximum mean median min
  minimum minus missing mode more most moving nan negative neither never next no non not null
  number outlier outside per percent percentage percentile plus positive predict
  previous proportion quantile quartile range ratio regress regression remove rename replace
  rolling round same second share slope smaller smallest sort spearman standard std sum third
  top total under unique variance versus vs weekend weighted without zero twice double
  streak nor today yesterday morning afternoon evening recent recently unclear
  or draw explain why describe summarize summarise suggest recode relabel turn tidy dated join merge become capita return
  differ fold slash spread paired compound odds relatively factor quadratic majority

# These seldom change what is asked.
harmless: >
  actually altogether answer appear appears based calculate came case category code column
  combined come compute contain data dataframe dataset date day df entire entry ever exact exactly
  figure file find frame full go going got happen happened include included individual kind label
  level like list listed look looking made make measured measurement name named need now
  observation occur occurred one people person place present reading record recorded reported
  represented result row run sample see seen set single size someone table take taken test
  text thing time took type typical value went whole work written reach reached called fix some everyone group class typo spelling dtype overwriting rule meaning plain together either condition month
  other field calendar rate amount score ranking flagged proper real

# These may stand among the words that name a column, or be left unsaid.
within_names: >
  of the in per a an to for at on and is s mm cm km kg g lbs usd id num n no number ind flag

synonyms:
  - price msrp cost fare charge bill fee paid pay revenue sales spent expensive money
  - salary wage pay paid earning earn income
  - weight mass weigh wt
  - height tall hgt ht elevation
  - length duration long time runtime
  - sex gender
  - female woman women girl
  - male man men boy
  - age old aged
  - population pop people resident inhabitant
  - country nation nationality
  - number num count
  - percent percentage pct perc share
  - max maximum
  - min minimum
  - average avg mean
  - temperature temp
  - precipitation precip rain rainfall
  - death died dead fatality killed
  - birth born
  - win won
  - loss lost
  - sales sold
  - type kind category class
  - child children kid
  - manufacturer maker make brand company
  - score rating
  - film movie
  - through thru
  - won winner champion
  - year yr
  - survived survival alive
  - position pos
  - point pts
  - quantity qty unit
  - experience exp exper
  - education educ schooling
  - calorie calories kcal cal
  - horsepower hp
  - unemployment unemp

# Adjectives before -er and -est: those for much of something, then those for little of it.
degrees:
  age: old eld | young
  weight: heavi | light
  length: long | short
  height: tall
  width: wid | narrow
  depth: deep | shallow
  price: prici costli dear | cheap
  temperature: hott warm | cold cool
  wind: windi | calm
  rain: wett raini | dri
  income: rich wealthi | poor
  speed: fast quick | slow
  traffic: busi | quiet
  date: lat new | earli
  distance: farth furth | clos near

units:
  length: [mm millimetre millimeter, cm centimetre centimeter, m metre meter, km kilometre kilometer, inch inches, ft feet, mile]
  mass: [g gm gram, kg kilo kilogram, lb lbs pound, oz ounce]
  time: [sec second, minute mins, hr hrs hour]

numbers: {zero: "0", one: 1, two: 2, three: 3, four: 4, five: 5, six: 6, seven: 7, eight: 8, nine: 9,
          ten: 10, eleven: 11, twelve: 12,  twenty: 20, fifty: 50}

signs: {"+": plus, "-": minus, "*": fold, "/": slash, "%": percent, ">": above, "<": below,
        ">=": at least, "<=": at most, "=": equal, "==": equal, "!=": not equal, "~": against,
        "²": squared, "(": lparen, ")": rparen, ",": ",", ".": ;, "?": ;, ":": ;, ";": ;, "!": ;}

# Said in other words before anything else is read.
sayings:
  '(furthest|farthest) north|northernmost': highest latitude
  '(furthest|farthest) south|southernmost': lowest latitude
  '(furthest|farthest) east|easternmost': highest longitude
  '(furthest|farthest) west|westernmost': lowest longitude
  most (expensive|costly): priciest
  more (expensive|costly): pricier
  least expensive: cheapest
  most recent(ly)?: latest
  days? of (the )?week: weekday
  hour of (the )?day: hour
  month of (the )?year: month
  (?<![\d$]-)(\d\d+)k(?! (race|run)): \2,000
  (\d{3})0'?s: years \g<2>0 to \g<2>9
  how many times (\w+er|more|as): ratio \2
  (?<!many )(?<!of )(?<!missing )times(?= \w)(?! (of|in|for|are|were|by|between)\b): fold
  than once: than 1 row
  (exactly|only|just) once: 1 row
  (per cent|percentage): percent
  how (big|large|long|wide|far|fast|high|low) (is|was) the (\w+est): what is the \4
  how high did (.*) (get|go|climb|reach): highest \2
  how low did (.*) (get|go|fall|drop): lowest \2
  (made|make|makes|making) a loss: had negative profit
  nobody|no one: "no"
  (e\.g\.|for example|like) \d+: ""
  i\.e: meaning
  (do|does) (we )?not know|don't know: missing
  take (its |the )?(.*) out of: drop \3 from
  (\d{4})[-–](\d{4}): \2 to \3
  1 (for|if) yes,? (and )?0 (for|if) no|1/0|0/1|1 and 0|0 and 1: onezero
  (or|and) better: or more
  nothing missing: no missing values
  per head( of (the )?population)?: per capita
  ? ^(?!some|an?y? few|many)(.+?) ((is|are|has to be|must be|looks?) (\w+ ){0,3}(errors?|typos?|mistakes?|wrong|invalid|impossible|useless|redundant|constant|same( for \w+| everywhere)?|caps|fractions?|integers?|text|strings)|makes? no sense)(\.|, so) (\w+) (it|them|those|(any )?such rows)
  : \9 \2
  ^(\S+) is in (\w+)\. convert it (in)?to: convert \2 from \3 to
  (isn't|aren't|(really )?means?) (?![^.]*\b(for|in|only|when|if)\b)[^.\d]*\. (?=(set|turn|replace) (it|th(em|at|ose))\b): ". "
  (\d+).year.olds?: age \2
  (under|over).(\d+)s: age \2 \3
  nothing (recorded|listed|entered): missing
  (and )?keep it that way|unweighted|(no|without|ignoring the) weight(s|ing)?(?=\?|,)(?<=[sg]): ""
  (most|fewest) times: \2 often
  (\w+).free(?=\?|\.| and): no \2
  midpoint (of|between): mean of
  (^|(?<=and )|(?<=then ))(plot|chart|visuali[sz]e|(make|show|create|draw)( me)? an? (?=(bar |box |scatter )?(chart|plot|histogram))): "draw "
  (where|if) (all|every) (\w+ )?(are|is): that are completely
  what does .* mean(?=\?|$): explain
  (trim|filter|cut|restrict) (\w+) (down )?so (that )?it only (has|holds|contains)( dates| rows)?: in \3, keep
  (where|wherever|if) (\S+) is (missing|blank|empty|null|NaN), (put( in)?|use|set it to|fill (it )?(in )?with): fill missing \3 with
  (label|mark) (the )?(missing .*) as: fill \4 with
  ^(\S+) is an? \w+ name[^.,]*[.,] (call|rename) it( to)?: rename \2 to
  more than half: more than 50 percent
  from high to low: descending
  from low to high: ascending
  (?-i:[FTHUW]) (?=statistic): ''
  top(ped)?(?= \d\d\d|\d?\d,\d\d\d| \d+,\d\d\d): exceed
  (,|and) (no rounding|unrounded|as an integer$)|itself|took part: ''
  (exact )?(repeats|copies) of an earlier (row|one): duplicates
  (identical|repeated) rows: duplicate rows
  don't we know: is missing
  in percent(age)? terms: relatively
  everyone|everybody|anyone(?= (under|over|with|who)): people
  (least|most) populous: \2 population
  the two(?! \w+est| most| least| top|-sided|-tailed|-sample| sided| sample): the
  ^one (\w+) (has|is) ([^.]*)\.(?= wh): for the \2 that \3 \4,
  (most|fewest) gaps: \2 missing values
  headers?: column names
  first copy of each row: first
  (,? in that order|instead of yes/no): ''
  (get|go|went|got) past: exceed
  (adds?|sums?) up to(?! \d): in total
  (grew|rose|increased) by the (\w+est) factor: \2 the \3 relatively
  (\w+est) one: \2
  (report|give me|want) (?-i:[tFHUW])(?=\.): give the statistic
  a (million|billion|thousand): 1 \2
  (the \w+( \w+)?) one(?=\?): \2
  which one: which
  (using )?only rows with no missing values anywhere: with no missing values
  as a (linear )?function of: "on"
  (when|what date) does the data (start|begin): what is the first date
  (when|what date) does the data end: what is the last date
  how many (nulls|nans|blanks|gaps) are (there )?in: how many rows have missing
  ^put (.*) in(to)? a new column (called |named )?(\w+): add a column called \5 with \2
  ^put an? (?=\w+ column|column): 'add a '
  (taken|derived|extracted) from: from
  (longest|largest|biggest) (gap|wait|stretch),?( in days,?)? between ((two )?(consecutive|successive) \w+|one \w+ and the next): largest gap between consecutive dates
  log-log regression of (\S+) on (\S+): regression of log \2 on log \3
  R²: rsquared
  for each \w+\. (what.* of) that: '. \2'
  how old: what age
  how tall: what height
  how heavy: what weight

# Brackets and closing sentences most often only say again what was asked.
asides:
  - ' \([^()]*\)'
  - '(?<=\?) .*|(?<=\.) (Give|Use|Just|Count|Answer|Return) .*|, (so|meaning) .*'

# Why a change is wanted, said before or after it. A reason that might narrow it is not matched.
reasons: >-
  (?ix)(,\ (so|since|because|it's|they're|it\ is|they\ are)|\ so\ (it|that|they))\b
  (?![^.]*(\b(except|unless|but|not|if|where|when|keep|only\ (for|in|the\ rows))\b|n't|,|\b(and|then|there)\b))([^.]|\.\d)*(?=\.?$)
  |^(?![^.]*(\b(except|only|not|keep|for|in\ \d+)\b|n't))[^.?\d]*\b(are|is|has|have|uses|looks?|repeats)\b
  [^.?\d]*(\.|,\ so)\ (?!.*\b(it|them|there|th(at|ose|ese)|such)\b)

next_step: >-
  (?i)(?:,? and then|,? then|,? and|[.;]) (?:then )?(?=(?:drop|remove|fill|rename|add|sort|keep|convert|plot|show|give|tell|count|what|which|how) )

# A change must be ordered, and not asked about.
order: >-
  (?ix)^[^?]*?(^|[.:;,]\ )(please\ |so\ )?(drop|remove|delete|discard|exclude|filter|get\ rid|throw|dedup\w*|keep|restrict
  |fill|impute|forward|ffill|replace|set|rename|recode|relabel|fix|correct|map|spell|standardi[sz]e|update|change|turn
  |convert|parse|cast|make|encode|express|rescale|multiply|divide|(lower|upper).?case|capitali[sz]e|strip|trim|clip|cap
  |winsori[sz]e|(linearly\ )?interpolate|label|put|round|treat|add|create|extract|sort)\b[^?]*$

# In a task that has the first pattern, the second finds a name or a value that is new.
new_names:
  '': '\b(column|variable|feature),? (called|named) (?P<name>\w+)'
  '(?i)\b(add|create|make) an? ': '\b(an?|new) (new |boolean |bool |numeric |flag )*column,? (?!(called|named|to|with|for|that|in|of|which)\b)(?P<name>\w+)'
  '(?i)^(add|create|make) an? ': '\ban? (new |boolean )?(?!new|boolean)(?P<name>\w+) column(?! called| named| \w+_)'
  '(?i)\brename\b': '\b(to|as) (just )?(?!lower|upper|snake)(?P<name>\w+)'
  '(?i)\b(change|replace|recode|relabel|fill|set)\b': '\b(to|with|into|as) (?P<name>(?!NaN|NA\b|True|False)[A-Z]\w*)'
  '(?i)columns': '\b(start|end|begin)\w* (with|in) (?P<name>\w+)'
  '(?i)should|become': '\b(should (be|read)|becomes?) (?!missing|NaN|an? |\d)(?P<name>\w+)'

# Words of a task, and what code that heeds them must hold.
calls_for:
  ^(in |on |for )?(which|who|whose): idx|arg|loc|index|mode|sort_|nlarg|nsmall|squeeze|tolist|unique|==|isn
  how many|^count: sum|len\(|count|shape|size|nunique|days|mean|max|min| - |==
  distinct|unique|how many different: unique|drop_dup|set\(|groupby|value_counts
  median: median|quantile|boxplot
  mean|average: mean|average|stats\.|sum|std| / |describe|boxplot|zscore
  highest|largest|biggest|lowest|smallest|most|fewest: max|min|nlarg|nsmall|sort|mode|value_counts|rank|[<>]
  (what|which) percent(age)?|in percent|as a percent(age)?: "100"
  fraction|share|proportion|ratio: /|mean|div|normalize|max|min|dupl
  correlation: corr|spearman|pearson|kendall
  spearman: spearman
  p.?value: stats|pvalue
  slope|intercept|coefficient|r.squared|regress\w*: polyfit|lstsq|linregress|corr|Regression|ols|OLS|std
  how (much|many \w+) (higher|lower|more|less|older|younger|longer): " ?[-/] ?|diff|[<>]"
  outliers?: quantile|std|iqr|zscore|percentile

# What <name> stands for in a rule.
phrases:
  is: be|have|of|at|with
  rows: row|record|entry|observation|value|reading|cell
  missing: missing|nan|null|na|blank|empty|unknown|gap (?=in COL|in _ (with|using))
  drop: drop|remove|delete|discard|exclude|filter out|get rid of|throw out
  start: (^|[;]) (in (_|COL2) (table|column)? ,?)?
  known: recorded|listed|filled in|present|known|available|given|reported (?!by)|on file
  than: than|versus|against|compared (to|with)|relative to
  test: fisher|chi|independence|independent of|welch|t test|student t|whitney|rank sum|anova|kruskal|levene|smirnov
  comparing: (?<!equal)(?<!unequal)(?<!pooled)SUMMARY|differ*|compar*|between|versus|against|minus|than|higher|lower|each
  each: by|per|for each|in each|of each|each|for every
  period: day|week|month|year|quarter|PART|YEAR|DATE|MONTH
  stepwise: >
    (from|over|versus|to|on|compared (to|with)) (previous|prior|next) _? (<period>|row) AMOUNT3?
    |from ONE _? (_|COL) to next
    |<period> (over|to|on) <period>|(ONE|single) <period>
  rise: gain*|increas*|ris*|rose|chang*|gr*w*|jump*|improv*|added
  fall: drop*|fall*|fell|decreas*|declin*|lost|shr*nk
  relabel: replace|turn|change|recode|relabel|rename|fix|correct|map|spell out|standardi*|update
  firsttolast: (from|between) its? (first|END&DOWN) (_|COL){0,4} (to|and) its? (last|END2&UP) (date|COL2|<period>){0,2}
  noun: (?!whose|with|and|who|that|in|on|at|for|or|be|have|to|than|from|by|inclusive|year)_
  ignoring: ignor*|exclud*|dropping|skip*|omit*|leav* out|apart from|not counting
